import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.resource.*;

/**
 * Manages users and ACLs, which the rdkafka crate cannot. It takes a command per line, and answers
 * "done". Kafka's own tools would cost the start of a JVM for each.
 */
class Administrator {
    public static void main(String[] arguments) throws Exception {
        var commands = new BufferedReader(new InputStreamReader(System.in));
        try (var admin = Admin.create(Map.<String, Object>of("bootstrap.servers", arguments[0]))) {
            for (String line; (line = commands.readLine()) != null; System.out.println("done")) {
                var words = line.split("\t");
                switch (words[0]) {
                    case "password" -> setPassword(admin, words[1], words[2], words[3]);
                    case "grant" -> grant(admin, acl(words[1], words[2], words[3], words[4]));
                    case "revoke" -> revoke(admin, acl(words[1], words[2], words[3], words[4]));
                    default -> throw new IllegalArgumentException(line);
                }
            }
        }
    }

    static void setPassword(Admin admin, String user, String mechanism, String password) throws Exception {
        var info = new ScramCredentialInfo(ScramMechanism.fromMechanismName(mechanism), 4096);
        admin.alterUserScramCredentials(List.of(new UserScramCredentialUpsertion(user, info, password))).all().get();
    }

    static AclBinding acl(String user, String operation, String type, String name) {
        return new AclBinding(
            new ResourcePattern(ResourceType.fromString(type), name, PatternType.LITERAL),
            new AccessControlEntry("User:" + user, "*", AclOperation.fromString(operation), AclPermissionType.ALLOW));
    }

    static void grant(Admin admin, AclBinding acl) throws Exception {
        admin.createAcls(List.of(acl)).all().get();
        while (!isInForce(admin, acl)) Thread.sleep(5);
    }

    static void revoke(Admin admin, AclBinding acl) throws Exception {
        admin.deleteAcls(List.of(acl.toFilter())).all().get();
        while (isInForce(admin, acl)) Thread.sleep(5);
    }

    /** The controller answers before the broker has applied a change. */
    static boolean isInForce(Admin admin, AclBinding acl) throws Exception {
        return !admin.describeAcls(acl.toFilter()).values().get().isEmpty();
    }
}
