package bench;

import com.fasterxml.jackson.databind.JsonNode;
import com.github.benmanes.caffeine.cache.AsyncCache;
import com.github.benmanes.caffeine.cache.Caffeine;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;

/** Enriches a batch with one search for each lookup, for the keys that its cache of hits and misses lacks. */
final class Enricher {
    private final Job job;
    private final Search search;
    /** Empty if the job has no cache, which only costs where keys never repeat. */
    private final Map<Lookup, AsyncCache<String, Optional<JsonNode>>> caches = new HashMap<>();

    Enricher(Job job) {
        this.job = job;
        search = new Search(job.url());
        int size = job.tuning().cachedKeys();
        if (size > 0) {
            var cache = Caffeine.newBuilder().maximumSize(size).expireAfterWrite(Duration.ofMinutes(10));
            job.lookups().forEach(lookup -> caches.put(lookup, cache.buildAsync()));
        }
    }

    /** Changes the records in place. */
    CompletableFuture<Void> enrich(List<JsonNode> records) {
        List<JsonNode> subjects = job.shape().subjects(records);
        CompletableFuture<Void> done = CompletableFuture.completedFuture(null);
        for (Lookup lookup : job.lookups()) {
            List<String> keys = new ArrayList<>(subjects.size());
            subjects.forEach(subject -> keys.add(job.shape().key(lookup, subject)));
            done = done.thenAcceptBoth(excerpts(lookup, new HashSet<>(keys)), (before, excerpts) -> {
                for (int i = 0; i < keys.size(); i++) {
                    if (keys.get(i) != null) {
                        lookup.enrich(subjects.get(i), excerpts.get(keys.get(i)).orElse(null));
                    }
                }
            });
        }
        return done.thenRun(() -> records.forEach(job.shape()::finish));
    }

    private CompletableFuture<Map<String, Optional<JsonNode>>> excerpts(Lookup lookup, Set<String> keys) {
        keys.remove(null);
        var cache = caches.get(lookup);
        return cache == null
                ? search.excerpts(lookup, keys)
                : cache.getAll(keys, (missing, executor) -> search.excerpts(lookup, missing));
    }
}
