<!-- Keeps Maven from the other repositories that Apicurio's build names. -->
<settings>
  <mirrors>
    <mirror>
      <id>central-only</id>
      <mirrorOf>*,!central</mirrorOf>
      <url>file:///nowhere</url>
      <blocked>true</blocked>
    </mirror>
  </mirrors>
</settings>
