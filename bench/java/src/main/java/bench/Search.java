package bench;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.apache.http.HttpHost;
import org.elasticsearch.client.Request;
import org.elasticsearch.client.Response;
import org.elasticsearch.client.ResponseListener;
import org.elasticsearch.client.RestClient;

/** Asks for many keys in one {@code terms} search. Elastic's typed client could not read a reply that is cut down. */
final class Search {
    private final RestClient client;

    Search(String url) {
        client = RestClient.builder(HttpHost.create(url)).build();
    }

    /** Has an entry for each key, which is empty for a miss. */
    CompletableFuture<Map<String, Optional<JsonNode>>> excerpts(Lookup lookup, Set<? extends String> keys) {
        var body = Json.MAPPER.createObjectNode().put("size", keys.size()).put("track_total_hits", false);
        var terms = body.putObject("query").putObject("constant_score").putObject("filter").putObject("terms");
        keys.forEach(terms.putArray(lookup.field())::add);
        return post(lookup.index(), body).thenApply(reply -> {
            Map<String, Optional<JsonNode>> excerpts = new HashMap<>();
            keys.forEach(key -> excerpts.put(key, Optional.empty()));
            for (JsonNode hit : read(reply).path("hits").path("hits")) {
                JsonNode document = hit.get("_source");
                excerpts.put(document.get(lookup.field()).textValue(), Optional.of(lookup.excerpt(document)));
            }
            return excerpts;
        });
    }

    private CompletableFuture<Response> post(String index, JsonNode body) {
        var request = new Request("POST", "/" + index + "/_search");
        request.addParameter("filter_path", "hits.hits._source");
        request.setJsonEntity(body.toString());
        var reply = new CompletableFuture<Response>();
        client.performRequestAsync(request, new ResponseListener() {
            @Override
            public void onSuccess(Response response) {
                reply.complete(response);
            }

            @Override
            public void onFailure(Exception error) {
                reply.completeExceptionally(error);
            }
        });
        return reply;
    }

    private static JsonNode read(Response reply) {
        try {
            return Json.MAPPER.readTree(reply.getEntity().getContent());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
