package bench;

import java.io.File;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/** What the driver asks of a contender. */
record Job(String brokers, String url, String group, String input, String output, int partitions,
        List<Lookup> lookups, Shape shape, Tuning tuning, Schemas schemas) {
    static final int COMMIT_MILLIS = 5000;

    /** Each thread takes {@code batch} records at a time. A cache keeps {@code cachedKeys} for each lookup. */
    record Tuning(int batch, int threads, int cachedKeys) {}

    /** Given if the records are framed. The two schemas are for Avro. */
    record Schemas(String format, String input, String output) {}

    static Job load() throws IOException {
        return Json.MAPPER.readValue(new File("job.json"), Job.class);
    }

    Map<String, Object> consumerSettings() {
        return Map.of(
                "bootstrap.servers", brokers,
                "auto.offset.reset", "earliest",
                "isolation.level", "read_committed",
                "max.poll.records", tuning.batch(),
                "receive.buffer.bytes", -1);
    }

    Map<String, Object> producerSettings() {
        return Map.of(
                "bootstrap.servers", brokers,
                "acks", "all",
                "enable.idempotence", true,
                "compression.type", "lz4",
                // Records are sent one by one, so it takes this long to gather batches like inlay's.
                "linger.ms", 20,
                "batch.size", 256 * 1024);
    }
}
