import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * The steps of dev/demo on either side of the worker.
 *
 * <p>Arguments: load BROKERS SEARCH_URL DATA_DIR, or: show BROKERS
 */
public class Demo {
    static final String INPUT = "flights";
    static final String OUTPUT = "flights.enriched";
    static final String DEAD = "flights.dead";

    record Sample(int position, String title) {}

    static final List<Sample> SAMPLES = List.of(
            new Sample(0, "Every lookup hits"),
            new Sample(3, "The destination is not in the index"),
            new Sample(9, "The plane is not in the index"));

    public static void main(String[] args) throws Exception {
        Map<String, Object> kafka = Map.of("bootstrap.servers", args[1]);
        if (args[0].equals("show")) {
            show(kafka);
            return;
        }
        for (String table : List.of("airlines", "airports", "planes")) {
            index(args[2], table, Files.readAllLines(Path.of(args[3], table + ".jsonl")));
        }
        replaceTopics(kafka);
        produce(kafka, Files.readAllLines(Path.of(args[3], "flights.jsonl")));
    }

    static void index(String url, String name, List<String> documents) throws Exception {
        request("DELETE", url + "/" + name + "?ignore_unavailable=true", "");
        String bulk = documents.stream().map(d -> "{\"index\":{}}\n" + d + "\n").collect(Collectors.joining());
        String reply = request("POST", url + "/" + name + "/_bulk?refresh=true&filter_path=errors,items.*.error", bulk);
        if (!reply.contains("\"errors\":false")) {
            throw new IllegalStateException("could not index " + name + ": " + reply);
        }
        System.out.printf("%5d documents in the index %s%n", documents.size(), name);
    }

    static String request(String method, String url, String body) throws Exception {
        var request = HttpRequest.newBuilder(URI.create(url))
                .version(HttpClient.Version.HTTP_1_1)
                .header("Content-Type", "application/json")
                .method(method, HttpRequest.BodyPublishers.ofString(body));
        var response = HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString());
        if (response.statusCode() != 200) {
            throw new IllegalStateException(method + " " + url + ": " + response.body());
        }
        return response.body();
    }

    /** Deleting a topic also deletes the group's offsets in it, so every run starts afresh. */
    static void replaceTopics(Map<String, Object> kafka) throws Exception {
        try (Admin admin = Admin.create(kafka)) {
            for (String topic : List.of(INPUT, OUTPUT, DEAD)) {
                try {
                    admin.deleteTopics(List.of(topic)).all().get();
                } catch (ExecutionException e) {
                    if (!(e.getCause() instanceof UnknownTopicOrPartitionException)) {
                        throw e;
                    }
                }
                // One partition, so that input and output pair up by position.
                admin.createTopics(List.of(new NewTopic(topic, 1, (short) 1))).all().get();
            }
        }
    }

    static void produce(Map<String, Object> kafka, List<String> records) throws Exception {
        try (var producer = new KafkaProducer<>(kafka, new StringSerializer(), new StringSerializer())) {
            // The first is awaited alone: a partition that is still being created would refuse it and take the next.
            producer.send(new ProducerRecord<>(INPUT, records.get(0))).get();
            List<Future<?>> sent = new ArrayList<>();
            for (String record : records.subList(1, records.size())) {
                sent.add(producer.send(new ProducerRecord<>(INPUT, record)));
            }
            for (Future<?> acknowledgement : sent) {
                acknowledgement.get();
            }
        }
        System.out.printf("%5d records in the topic %s%n", records.size(), INPUT);
    }

    static void show(Map<String, Object> kafka) {
        try (var consumer = new KafkaConsumer<>(kafka, new StringDeserializer(), new StringDeserializer())) {
            List<String> before = read(consumer, INPUT);
            List<String> after = read(consumer, OUTPUT);
            String counts = "%d records in %s, %d in %s, %d in %s"
                    .formatted(before.size(), INPUT, after.size(), OUTPUT, read(consumer, DEAD).size(), DEAD);
            if (after.size() != before.size()) {
                System.err.println("error: every flight should come out once, but there are " + counts);
                System.exit(1);
            }
            for (Sample sample : SAMPLES) {
                System.out.printf("%s:%n  before  %s%n  after   %s%n%n",
                        sample.title, before.get(sample.position), after.get(sample.position));
            }
            System.out.println(counts);
        }
    }

    static List<String> read(KafkaConsumer<String, String> consumer, String topic) {
        var partition = new TopicPartition(topic, 0);
        consumer.assign(List.of(partition));
        consumer.seekToBeginning(List.of(partition));
        long end = consumer.endOffsets(List.of(partition)).get(partition);
        List<String> values = new ArrayList<>();
        while (consumer.position(partition) < end) {
            consumer.poll(Duration.ofMillis(200)).forEach(record -> values.add(record.value()));
        }
        return values;
    }
}
