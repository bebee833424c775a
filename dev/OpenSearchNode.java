import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.opensearch.Version;
import org.opensearch.common.settings.Settings;
import org.opensearch.env.Environment;
import org.opensearch.node.InternalSettingsPreparer;
import org.opensearch.node.Node;
import org.opensearch.plugins.PluginInfo;

/**
 * Starts OpenSearch with its modules taken from the class path, since Maven has them as jars only.
 *
 * <p>Arguments: CONFIG_DIR [SETTING=VALUE]...
 */
public class OpenSearchNode extends Node {
    /** Each version has only some of these. */
    static final List<String> MODULES = List.of(
            "org.opensearch.transport.Netty4Plugin",
            "org.opensearch.transport.Netty4ModulePlugin",
            "org.opensearch.analysis.common.CommonAnalysisPlugin",
            "org.opensearch.analysis.common.CommonAnalysisModulePlugin",
            "org.opensearch.geo.GeoModulePlugin",
            "org.opensearch.knn.plugin.KNNPlugin",
            "org.opensearch.painless.PainlessPlugin",
            "org.opensearch.painless.PainlessModulePlugin",
            "org.opensearch.percolator.PercolatorPlugin",
            "org.opensearch.percolator.PercolatorModulePlugin");

    @SuppressWarnings("unchecked")
    OpenSearchNode(Environment environment) throws ClassNotFoundException {
        super(environment, modules(), true);
    }

    /** Untyped, because version 3 takes descriptions where the earlier ones take classes. */
    @SuppressWarnings("rawtypes")
    static Collection modules() throws ClassNotFoundException {
        List<Object> modules = new ArrayList<>();
        for (String name : MODULES) {
            if (ClassLoader.getSystemResource(name.replace('.', '/') + ".class") == null) {
                continue;
            }
            if (Version.CURRENT.major < 3) {
                modules.add(Class.forName(name));
            } else {
                modules.add(new PluginInfo(name, name, "NA", Version.CURRENT, "21", name, null, List.of(), false));
            }
        }
        return modules;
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
