package bench;

import com.fasterxml.jackson.databind.JsonNode;
import com.github.benmanes.caffeine.cache.Cache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.io.IOException;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** A cache of hits and misses, and one multi-search per poll for the keys that it lacks. Its argument is the cache's size. */
public final class Batched {
    private final Cache<String, Optional<JsonNode>> cache;
    private final Search search;
    private final Lookup lookup;

    private Batched(Search search, Lookup lookup, int cacheSize) {
        this.cache = cacheSize == 0
                ? null
                : Caffeine.newBuilder().maximumSize(cacheSize).expireAfterWrite(Duration.ofMinutes(10)).build();
        this.search = search;
        this.lookup = lookup;
    }

    public static void main(String[] args) throws IOException {
        Job job = Job.load();
        var search = new Search(job.url());
        var steps = job.lookups().stream().map(lookup -> new Batched(search, lookup, Integer.parseInt(args[0]))).toList();
        Loop.start(job, records -> steps.forEach(step -> step.enrich(records)));
    }

    private void enrich(List<JsonNode> records) {
        var keys = records.stream().map(lookup::keyOf).filter(Objects::nonNull).toList();
        if (keys.isEmpty()) {
            return;
        }
        var excerpts = cache == null
                ? search.many(lookup, new HashSet<>(keys))
                : cache.getAll(keys, missing -> search.many(lookup, missing));
        for (JsonNode record : records) {
            String key = lookup.keyOf(record);
            if (key != null) {
                lookup.enrich(record, excerpts.get(key).orElse(null));
            }
        }
    }
}
