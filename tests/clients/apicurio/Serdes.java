import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.google.protobuf.DescriptorProtos.FileDescriptorProto;
import com.google.protobuf.Descriptors.DescriptorValidationException;
import com.google.protobuf.Descriptors.FileDescriptor;
import com.google.protobuf.DynamicMessage;
import com.google.protobuf.TextFormat;
import com.google.protobuf.Timestamp;
import io.apicurio.registry.serde.avro.AvroKafkaDeserializer;
import io.apicurio.registry.serde.avro.AvroKafkaSerializer;
import io.apicurio.registry.serde.jsonschema.JsonSchemaKafkaDeserializer;
import io.apicurio.registry.serde.jsonschema.JsonSchemaKafkaSerializer;
import io.apicurio.registry.serde.protobuf.ProtobufKafkaDeserializer;
import io.apicurio.registry.serde.protobuf.ProtobufKafkaSerializer;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.Headers;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.Deserializer;
import org.apache.kafka.common.serialization.Serializer;

/**
 * Calls Apicurio's serializers and deserializers as a Kafka client does, once for each line of JSON on stdin.
 *
 * <p>A line has a `format`, a `topic` and the `settings`. One with a `value` and its `headers` is read, and printed as
 * text. For any other, a record of that format is written, and printed as its `value` and `headers`.
 */
public final class Serdes {
    private static final ObjectMapper JSON = new ObjectMapper();

    /** The serializer registers `Row` by itself, and refers to it. */
    private static final String AVRO = """
            {"type": "record", "name": "Event", "namespace": "shop", "fields": [
              {"name": "note", "type": ["null", "string"], "default": null},
              {"name": "row", "type": {"type": "record", "name": "Row", "fields": [{"name": "k", "type": "string"}]}}]}""";

    private static final String ROW_PROTO = """
            name: "shop/row.proto" package: "shop" syntax: "proto3"
            message_type { name: "Row" field { name: "k" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING } }""";

    /** The record's message is not the file's first. The serializer has its own way to print a map and a oneof. */
    private static final String EVENT_PROTO = """
            name: "shop/event.proto" package: "shop" syntax: "proto3"
            dependency: "shop/row.proto" dependency: "google/protobuf/timestamp.proto"
            message_type { name: "Other" field { name: "n" number: 1 label: LABEL_OPTIONAL type: TYPE_INT32 } }
            message_type {
              name: "Event"
              field { name: "row" number: 1 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".shop.Row" }
              field {
                name: "at" number: 2 label: LABEL_OPTIONAL type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp"
              }
              field {
                name: "counts" number: 3 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".shop.Event.CountsEntry"
              }
              field { name: "card" number: 4 label: LABEL_OPTIONAL type: TYPE_STRING oneof_index: 0 }
              field {
                name: "note" number: 5 label: LABEL_OPTIONAL type: TYPE_STRING oneof_index: 1 proto3_optional: true
              }
              oneof_decl { name: "payment" }
              oneof_decl { name: "_note" }
              nested_type {
                name: "CountsEntry" options { map_entry: true }
                field { name: "key" number: 1 label: LABEL_OPTIONAL type: TYPE_STRING }
                field { name: "value" number: 2 label: LABEL_OPTIONAL type: TYPE_INT32 }
              }
            }""";

    private Serdes() {}

    public static void main(String[] arguments) throws IOException, DescriptorValidationException {
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            JsonNode request = JSON.readTree(line);
            System.out.println(request.has("value") ? read(request) : write(request));
        }
    }

    private static String write(JsonNode request) throws IOException, DescriptorValidationException {
        return switch (request.get("format").asText()) {
            case "AVRO" -> write(request, new AvroKafkaSerializer<>(), avroRecord());
            case "PROTOBUF" -> write(request, new ProtobufKafkaSerializer<>(), protobufRecord());
            default -> write(request, new JsonSchemaKafkaSerializer<>(), new HashMap<>(Map.of("row", Map.of("k", "key-7"))));
        };
    }

    private static <T> String write(JsonNode request, Serializer<T> serializer, T record) {
        try (serializer) {
            serializer.configure(settings(request), false);
            Headers headers = new RecordHeaders();
            ObjectNode written = JSON.createObjectNode();
            written.put("value", serializer.serialize(request.get("topic").asText(), headers, record));
            ObjectNode byName = written.putObject("headers");
            for (Header header : headers) {
                byName.put(header.key(), header.value());
            }
            return written.toString();
        }
    }

    private static String read(JsonNode request) throws IOException {
        return switch (request.get("format").asText()) {
            case "AVRO" -> read(request, new AvroKafkaDeserializer<Object>()).toString();
            case "PROTOBUF" -> TextFormat.shortDebugString(read(request, new ProtobufKafkaDeserializer<DynamicMessage>()));
            default -> JSON.writeValueAsString(read(request, new JsonSchemaKafkaDeserializer<Object>()));
        };
    }

    private static <T> T read(JsonNode request, Deserializer<T> deserializer) throws IOException {
        try (deserializer) {
            deserializer.configure(settings(request), false);
            Headers headers = new RecordHeaders();
            for (var names = request.get("headers").fieldNames(); names.hasNext(); ) {
                String name = names.next();
                headers.add(name, request.get("headers").get(name).binaryValue());
            }
            return deserializer.deserialize(request.get("topic").asText(), headers, request.get("value").binaryValue());
        }
    }

    private static Map<String, Object> settings(JsonNode request) {
        Map<String, Object> settings = new HashMap<>();
        request.get("settings").fields()
                .forEachRemaining(setting -> settings.put("apicurio.registry." + setting.getKey(), setting.getValue().asText()));
        return settings;
    }

    private static Object avroRecord() throws IOException {
        Schema schema = new Schema.Parser().parse(AVRO);
        String record = "{\"note\": null, \"row\": {\"k\": \"key-7\"}}";
        return new GenericDatumReader<>(schema).read(null, DecoderFactory.get().jsonDecoder(schema, record));
    }

    private static DynamicMessage protobufRecord() throws IOException, DescriptorValidationException {
        FileDescriptor file = compile(EVENT_PROTO, compile(ROW_PROTO), Timestamp.getDescriptor().getFile());
        var record = DynamicMessage.newBuilder(file.findMessageTypeByName("Event"));
        TextFormat.merge("row { k: 'key-7' } at { seconds: 5 }", record);
        return record.build();
    }

    private static FileDescriptor compile(String descriptor, FileDescriptor... imports)
            throws IOException, DescriptorValidationException {
        return FileDescriptor.buildFrom(TextFormat.parse(descriptor, FileDescriptorProto.class), imports);
    }
}
