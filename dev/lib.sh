# shellcheck shell=bash
# Common to the scripts in this directory.

set -euo pipefail

dev=$(cd -P "$(dirname "${BASH_SOURCE[0]}")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/inlay
java=${JAVA_HOME:+$JAVA_HOME/bin/}java

say() { printf '%s\n' "$*" >&2; }

die() {
    say "error: $*"
    exit 1
}

# Prints the comment at the top of the running script.
usage() {
    sed -n '2,/^$/s/^# \{0,1\}//p' "$0" >&2
    exit 2
}

# need COMMAND INSTALL_LINE
need() {
    command -v "$1" >/dev/null || die "$1 is missing. Install it with: $2"
}

# listening PORT
listening() { (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

need_jdk() {
    local install='sudo apt-get install default-jdk-headless' major
    need "$java" "$install"
    # A runtime alone has no compiler, and cannot run the .java files here.
    major=$("$java" --list-modules 2>/dev/null | sed -n 's/^jdk\.compiler@\([0-9]*\).*/\1/p') || true
    ((${major:-0} >= 17)) || die "$java is not a JDK of version 17 or later. Install one with: $install"
}

# Puts PostgreSQL's server programs on the path. Debian keeps them in a directory for each version.
need_postgres() {
    local newest
    newest=$(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort --version-sort | tail -n 1)
    command -v initdb >/dev/null || PATH=${newest%/*}:$PATH
    need initdb 'sudo apt-get install postgresql'
}

# download NAME GOAL [MAVEN_ARGUMENT]...
# Runs a goal of Maven's dependency plugin into $cache/NAME, unless that exists.
download() {
    local name=$1 goal=$2 partial
    shift 2
    [[ ! -d $cache/$name ]] || return 0
    need mvn 'sudo apt-get install maven'
    say "Fetching $name into $cache"
    mkdir -p "$cache"
    partial=$(mktemp -d "$cache/partial.XXXXXX")
    if ! (cd "$partial" && mvn --batch-mode --quiet "$@" -DoutputDirectory="$partial/$name" \
        "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:$goal" >log 2>&1); then
        cat "$partial/log" >&2
        rm -rf "$partial"
        die "Maven could not fetch $name"
    fi
    # One rename, so that nobody sees half a download. A parallel run may win it.
    mv "$partial/$name" "$cache/" 2>/dev/null || [[ -d $cache/$name ]]
    rm -rf "$partial"
}

# download_jars NAME VERSION [MAVEN_ARGUMENT]...
# Fetches what maven/NAME.xml lists, and sets $classpath.
download_jars() {
    local pom=$dev/maven/$1.xml name
    name=$1-$2-$(cksum <"$pom" | cut -d' ' -f1) # an edited list is fetched anew
    download "$name" copy-dependencies --file "$pom" -Dserver.version="$2" "${@:3}"
    # shellcheck disable=SC2034 # read by the caller
    classpath="$cache/$name/*"
}
