package bench;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.state.Stores;

/** Joins with in-memory GlobalKTables. Each lookup's index names a topic that holds its excerpts. */
public final class Streams {
    private static final Serde<JsonNode> JSON =
            Serdes.serdeFrom((topic, value) -> Json.write(value), (topic, bytes) -> Json.read(bytes));

    private Streams() {}

    public static void main(String[] args) throws IOException {
        Job job = Job.load();
        var builder = new StreamsBuilder();
        var records = builder.stream(job.input(), Consumed.with(Serdes.ByteArray(), JSON));
        for (Lookup lookup : job.lookups()) {
            var store = Materialized.<String, JsonNode>as(Stores.inMemoryKeyValueStore(lookup.name()));
            var table = builder.globalTable(lookup.index(), Consumed.with(Serdes.String(), JSON), store);
            records = records.leftJoin(table, (key, record) -> lookup.keyOf(record), lookup::enrich);
        }
        records.to(job.output(), Produced.with(Serdes.ByteArray(), JSON));
        new KafkaStreams(builder.build(), settings(job)).start();
    }

    private static Properties settings(Job job) {
        var settings = new Properties();
        settings.putAll(job.consumerSettings());
        settings.putAll(job.producerSettings());
        settings.put("application.id", job.group());
        settings.put("state.dir", "state");
        settings.put("num.stream.threads", Math.min(job.partitions(), Runtime.getRuntime().availableProcessors()));
        // Above what a poll brings, so that no partition is paused and fetched again.
        settings.put("buffered.records.per.partition", 10_000);
        return settings;
    }
}
