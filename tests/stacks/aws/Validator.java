import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.management.ManagementFactory;
import java.net.HttpURLConnection;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import javax.management.JMException;
import javax.management.MBeanServer;
import javax.management.ObjectName;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.errors.SaslAuthenticationException;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallback;

/** Has the tests judge each token that a broker's listener gets, and refuses one in MSK's words. */
public final class Validator implements AuthenticateCallbackHandler {
    private record Token(String value, String principalName, long lifetimeMs, Set<String> scope, Long startTimeMs)
            implements OAuthBearerToken {}

    private String judge;
    private String listener;

    @Override
    public void configure(Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> entries) {
        judge = (String) entries.get(0).getOptions().get("judge");
        listener = (String) entries.get(0).getOptions().get("listener");
    }

    @Override
    public void handle(Callback[] callbacks) throws IOException, UnsupportedCallbackException {
        for (Callback callback : callbacks) {
            if (!(callback instanceof OAuthBearerValidatorCallback validation)) {
                throw new UnsupportedCallbackException(callback);
            }
            validation.token(validate(validation.tokenValue()));
        }
    }

    private Token validate(String token) throws IOException {
        HttpURLConnection connection = (HttpURLConnection) URI.create(judge).toURL().openConnection();
        connection.setRequestProperty("listener", listener);
        connection.setRequestProperty("reauthentications", Long.toString(reauthentications()));
        connection.setDoOutput(true);
        try (OutputStream body = connection.getOutputStream()) {
            body.write(token.getBytes(StandardCharsets.UTF_8));
        }
        boolean isAccepted = connection.getResponseCode() == HttpURLConnection.HTTP_OK;
        try (InputStream body = isAccepted ? connection.getInputStream() : connection.getErrorStream()) {
            String answer = new String(body.readAllBytes(), StandardCharsets.UTF_8);
            if (!isAccepted) {
                throw new SaslAuthenticationException("[" + UUID.randomUUID() + "]: " + answer);
            }
            return new Token(token, answer, connection.getHeaderFieldLong("expires-at", 0), Set.of(), null);
        }
    }

    /** How often a connection to this listener has extended its session, by the broker's own count. */
    private long reauthentications() throws IOException {
        MBeanServer server = ManagementFactory.getPlatformMBeanServer();
        try {
            ObjectName threads = new ObjectName("kafka.server:type=socket-server-metrics,networkProcessor=*,listener=" + listener);
            long count = 0;
            for (ObjectName thread : server.queryNames(threads, null)) {
                count += ((Number) server.getAttribute(thread, "successful-reauthentication-total")).longValue();
            }
            return count;
        } catch (JMException error) {
            throw new IOException(error);
        }
    }

    @Override
    public void close() {}
}
