import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.opensearch.analysis.common.CommonAnalysisPlugin;
import org.opensearch.common.settings.Settings;
import org.opensearch.env.Environment;
import org.opensearch.geo.GeoModulePlugin;
import org.opensearch.node.InternalSettingsPreparer;
import org.opensearch.node.Node;
import org.opensearch.transport.Netty4Plugin;

/**
 * Starts OpenSearch with its modules taken from the class path, since Maven has them as jars only.
 *
 * <p>Arguments: CONFIG_DIR [SETTING=VALUE]...
 */
public class OpenSearchNode extends Node {
    OpenSearchNode(Environment environment) {
        super(environment, List.of(Netty4Plugin.class, CommonAnalysisPlugin.class, GeoModulePlugin.class), true);
    }

    public static void main(String[] args) throws Exception {
        Path config = Path.of(args[0]);
        Map<String, String> overrides = new HashMap<>();
        for (int i = 1; i < args.length; i++) {
            String[] setting = args[i].split("=", 2);
            overrides.put(setting[0], setting[1]);
        }
        Settings home = Settings.builder().put("path.home", config.getParent()).build();
        Node node = new OpenSearchNode(InternalSettingsPreparer.prepareEnvironment(home, overrides, config, () -> "node"));
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            try {
                node.close();
            } catch (IOException e) {
                e.printStackTrace();
            }
        }));
        node.start();
        // The node's own threads are daemons.
        Thread.currentThread().join();
    }
}
