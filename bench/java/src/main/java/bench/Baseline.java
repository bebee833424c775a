package bench;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;

/** One blocking search per record and lookup. */
public final class Baseline {
    private Baseline() {}

    public static void main(String[] args) throws IOException {
        Job job = Job.load();
        var search = new Search(job.url());
        Loop.start(job, records -> {
            for (JsonNode record : records) {
                for (Lookup lookup : job.lookups()) {
                    String key = lookup.keyOf(record);
                    if (key != null) {
                        lookup.enrich(record, search.one(lookup, key).orElse(null));
                    }
                }
            }
        });
    }
}
