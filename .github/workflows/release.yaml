# Untried: this workflow has only been linted.
# For a tag such as v1.2.3, it makes a draft release with the archives, the images and the chart.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write

env:
  TAG: ${{ github.ref_name }}

jobs:
  draft:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the version in Cargo.toml
        run: grep --fixed-strings --line-regexp "version = \"${TAG#v}\"" Cargo.toml
      - name: Create the draft, with this version's part of the changelog
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          awk '/^## / { version = $2; next } version == wanted' wanted="${TAG#v}" CHANGELOG.md >notes.md
          gh release create "$TAG" --draft --verify-tag --title "inlay ${TAG#v}" --notes-file notes.md

  build:
    needs: draft
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
      # On Debian 12, because a binary needs about as new a glibc as the system that built it.
      - name: Build the archive and the chart
        run: |
          docker run --rm --volume "$PWD:/source" --volume "$(command -v helm):/usr/local/bin/helm:ro" \
            --workdir /source rust:1.95-bookworm make dist
          cp -R target/dist "$RUNNER_TEMP/release"
      - name: Build the image
        run: |
          docker build --file deploy/Dockerfile --tag "inlay:${TAG#v}" .
          docker run --rm "inlay:${TAG#v}" --version
          cd "$RUNNER_TEMP/release"
          file="inlay-${TAG#v}-$(uname -m)-image.tar.gz"
          docker save "inlay:${TAG#v}" --output image.tar
          gzip <image.tar >"$file" && rm image.tar
          sha256sum "$file" >"$file.sha256"
      - name: Leave the chart to the other job
        if: runner.arch != 'X64'
        run: rm "$RUNNER_TEMP"/release/*.tgz*
      - name: Add the files to the draft
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release upload "$TAG" --clobber "$RUNNER_TEMP"/release/*
