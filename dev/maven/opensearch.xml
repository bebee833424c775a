<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>inlay.dev</groupId>
  <artifactId>opensearch</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <dependencies>
    <dependency>
      <groupId>org.opensearch</groupId>
      <artifactId>opensearch</artifactId>
      <version>${server.version}</version>
    </dependency>
    <dependency>
      <groupId>org.opensearch.plugin</groupId>
      <artifactId>transport-netty4-client</artifactId>
      <version>${server.version}</version>
    </dependency>
    <!-- Optional for the library, but a node needs them for logs and shapes. -->
    <dependency>
      <groupId>org.apache.logging.log4j</groupId>
      <artifactId>log4j-core</artifactId>
      <version>2.25.4</version>
    </dependency>
    <!-- It has to match log4j-core, and the oldest server brings an earlier one. -->
    <dependency>
      <groupId>org.apache.logging.log4j</groupId>
      <artifactId>log4j-api</artifactId>
      <version>2.25.4</version>
    </dependency>
    <dependency>
      <groupId>org.locationtech.spatial4j</groupId>
      <artifactId>spatial4j</artifactId>
      <version>0.7</version>
    </dependency>
    <dependency>
      <groupId>org.locationtech.jts</groupId>
      <artifactId>jts-core</artifactId>
      <version>1.15.0</version>
    </dependency>
  </dependencies>

  <profiles>
    <!-- These two were not published for the oldest version that is tested. -->
    <profile>
      <id>modules</id>
      <activation>
        <property>
          <name>server.version</name>
          <value>!1.3.20</value>
        </property>
      </activation>
      <dependencies>
        <dependency>
          <groupId>org.opensearch.plugin</groupId>
          <artifactId>analysis-common</artifactId>
          <version>${server.version}</version>
        </dependency>
        <dependency>
          <groupId>org.opensearch.plugin</groupId>
          <artifactId>geo</artifactId>
          <version>${server.version}</version>
        </dependency>
      </dependencies>
    </profile>
  </profiles>
</project>
