package bench;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.TextNode;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Collection;
import java.util.HashMap;
import java.util.Iterator;
import java.util.Map;
import java.util.Optional;
import org.apache.hc.client5.http.classic.HttpClient;
import org.apache.hc.client5.http.classic.methods.HttpPost;
import org.apache.hc.client5.http.impl.classic.HttpClients;
import org.apache.hc.core5.http.ContentType;
import org.apache.hc.core5.http.io.entity.StringEntity;

/** Asks the search server for excerpts, over kept-alive connections. */
final class Search {
    private final HttpClient http = HttpClients.createMinimal();
    private final String url;

    Search(String url) {
        this.url = url;
    }

    Optional<JsonNode> one(Lookup lookup, String key) {
        return excerpt(lookup, post(lookup, "_search", query(lookup, key)));
    }

    Map<String, Optional<JsonNode>> many(Lookup lookup, Collection<? extends String> keys) {
        var body = new StringBuilder();
        keys.forEach(key -> body.append("{}\n").append(query(lookup, key)).append('\n'));
        Iterator<JsonNode> items = post(lookup, "_msearch", body.toString()).get("responses").iterator();
        Map<String, Optional<JsonNode>> excerpts = new HashMap<>();
        keys.forEach(key -> excerpts.put(key, excerpt(lookup, items.next())));
        return excerpts;
    }

    private static String query(Lookup lookup, String key) {
        return "{\"size\":1,\"track_total_hits\":false,\"query\":{\"constant_score\":{\"filter\":{\"term\":{\""
                + lookup.field() + "\":" + TextNode.valueOf(key) + "}}}}}";
    }

    private static Optional<JsonNode> excerpt(Lookup lookup, JsonNode reply) {
        if (!reply.has("hits")) {
            throw new IllegalStateException("the search failed: " + reply);
        }
        return Optional.ofNullable(reply.get("hits").get("hits").get(0)).map(hit -> lookup.excerpt(hit.get("_source")));
    }

    private JsonNode post(Lookup lookup, String endpoint, String body) {
        var request = new HttpPost(url + "/" + lookup.index() + "/" + endpoint);
        request.setEntity(new StringEntity(body, ContentType.APPLICATION_JSON));
        try {
            return http.execute(request, response -> Json.MAPPER.readTree(response.getEntity().getContent()));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
