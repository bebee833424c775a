package bench;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.List;

/** Finds the document whose {@code field} equals the record's {@code key}, and copies members to {@code name}. */
record Lookup(String name, String index, String key, String field, List<String> copy) {
    /** Null if the record has none. */
    String keyOf(JsonNode record) {
        return record.path(key).textValue();
    }

    /** The members of a document that a record receives. */
    JsonNode excerpt(JsonNode document) {
        ObjectNode excerpt = Json.MAPPER.createObjectNode();
        copy.forEach(member -> excerpt.set(member, document.get(member)));
        return excerpt;
    }

    /** A null excerpt is a miss. */
    JsonNode enrich(JsonNode record, JsonNode excerpt) {
        return excerpt == null ? record : ((ObjectNode) record).set(name, excerpt);
    }
}
