import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Date;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.data.Field;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.apache.kafka.connect.json.JsonConverter;

/** Reads each line of stdin as a sink connector would, and prints the Java values that it gets. */
public final class ConnectReader {
    private ConnectReader() {}

    public static void main(String[] arguments) throws IOException {
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        try (var converter = new JsonConverter()) {
            converter.configure(Map.of("schemas.enable", "true"), false);
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                SchemaAndValue read = converter.toConnectData("topic", line.getBytes(StandardCharsets.UTF_8));
                ConnectSchema.validateValue(read.schema(), read.value());
                // Writing checks more than reading does, such as a decimal's scale.
                converter.fromConnectData("topic", read.schema(), read.value());
                System.out.println(show(read.value()));
            }
        }
    }

    private static String show(Object value) {
        if (value instanceof Struct struct) {
            List<Field> fields = struct.schema().fields();
            return fields.stream()
                    .map(field -> field.name() + "=" + show(struct.get(field)))
                    .collect(Collectors.joining(" ", "{", "}"));
        }
        if (value instanceof List<?> list) {
            return list.stream().map(ConnectReader::show).collect(Collectors.joining(" ", "[", "]"));
        }
        if (value instanceof Date date) {
            return "Date:" + date.toInstant();
        }
        return value == null ? "null" : value.getClass().getSimpleName() + ":" + value;
    }
}
