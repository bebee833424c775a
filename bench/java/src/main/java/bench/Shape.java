package bench;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** What a job does besides its lookups. bench/data/shape.rs says the same for inlay. */
enum Shape {
    PLAIN,

    FLIGHTS {
        @Override
        String key(Lookup lookup, JsonNode flight) {
            String key = lookup.keyOf(flight);
            return switch (lookup.name()) {
                case "airline" -> key == null ? null : key.toUpperCase(Locale.ROOT);
                case "plane" -> flight.path("distance").intValue() > 500 ? key : null;
                default -> key;
            };
        }

        @Override
        JsonNode finish(JsonNode record) {
            var flight = (ObjectNode) record;
            flight.remove("time_hour");
            JsonNode delay = flight.remove("dep_delay");
            return delay == null || delay.isNull() ? flight : flight.set("delay", delay);
        }
    },

    LINES {
        @Override
        List<JsonNode> subjects(List<JsonNode> orders) {
            List<JsonNode> lines = new ArrayList<>();
            orders.forEach(order -> order.get("lines").forEach(lines::add));
            return lines;
        }

        @Override
        JsonNode finish(JsonNode order) {
            long sum = 0;
            for (JsonNode line : order.get("lines")) {
                long total = line.get("quantity").longValue() * line.get("product").get("cents").longValue();
                ((ObjectNode) line).put("total", total);
                sum += total;
            }
            return ((ObjectNode) order).put("total", sum);
        }
    };

    /** The objects that are looked up. */
    List<JsonNode> subjects(List<JsonNode> records) {
        return records;
    }

    /** Null if the lookup is to be skipped. */
    String key(Lookup lookup, JsonNode subject) {
        return lookup.keyOf(subject);
    }

    /** Changes a record after its lookups. */
    JsonNode finish(JsonNode record) {
        return record;
    }
}
