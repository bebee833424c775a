package bench;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.Properties;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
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
        if (job.schemas() == null) {
            start(job, json(job.shape()));
        } else if (job.schemas().format().equals("AVRO")) {
            start(job, Avro.format(job.schemas()));
        } else {
            start(job, Protobuf.format());
        }
    }

    private static Format<JsonNode> json(Shape shape) {
        Serde<JsonNode> records = Serdes.serdeFrom(
                (topic, record) -> Json.write(shape.finish(record)), (topic, bytes) -> Json.read(bytes));
        return new Format<>(
                records, lookup -> new Format.Join<>(JSON, record -> shape.key(lookup, record), lookup::enrich));
    }

    private static <R> void start(Job job, Format<R> format) {
        var builder = new StreamsBuilder();
        var records = builder.stream(job.input(), Consumed.with(Serdes.ByteArray(), format.records()));
        for (Lookup lookup : job.lookups()) {
            records = join(builder, records, lookup, format.joins().apply(lookup));
        }
        records.to(job.output(), Produced.with(Serdes.ByteArray(), format.records()));
        new KafkaStreams(builder.build(), settings(job)).start();
    }

    private static <R, E> KStream<byte[], R> join(
            StreamsBuilder builder, KStream<byte[], R> records, Lookup lookup, Format.Join<R, E> join) {
        var store = Materialized.<String, E>as(Stores.inMemoryKeyValueStore(lookup.name()));
        var table = builder.globalTable(lookup.index(), Consumed.with(Serdes.String(), join.excerpts()), store);
        return records.leftJoin(table, (key, record) -> join.key().apply(record), join.enrich()::apply);
    }

    private static Properties settings(Job job) {
        var settings = new Properties();
        settings.putAll(job.consumerSettings());
        settings.putAll(job.producerSettings());
        settings.put("application.id", job.group());
        settings.put("state.dir", "state");
        settings.put("num.stream.threads", job.tuning().threads());
        // Above what a poll brings, so that no partition is paused and fetched again.
        settings.put("buffered.records.per.partition", 10_000);
        return settings;
    }
}
