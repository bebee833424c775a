package bench;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.Producer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Kafka's own clients and no framework: it consumes, enriches and produces, at least once, with a thread per partition. */
record Loop(Job job, Producer<byte[], byte[]> producer, Enricher enricher) {
    public static void main(String[] args) throws IOException {
        Job job = Job.load();
        var bytes = new ByteArraySerializer();
        var loop = new Loop(job, new KafkaProducer<>(job.producerSettings(), bytes, bytes), new Enricher(job));
        for (int number = 0; number < job.partitions(); number++) {
            var partition = new TopicPartition(job.input(), number);
            new Thread(() -> loop.run(partition)).start();
        }
    }

    private void run(TopicPartition partition) {
        var settings = new HashMap<>(job.consumerSettings());
        settings.put("group.id", job.group());
        settings.put("enable.auto.commit", false);
        var bytes = new ByteArrayDeserializer();
        try (var consumer = new KafkaConsumer<>(settings, bytes, bytes)) {
            consumer.assign(List.of(partition));
            while (true) {
                long commitAt = System.currentTimeMillis() + Job.COMMIT_MILLIS;
                while (System.currentTimeMillis() < commitAt) {
                    forwardOnePoll(consumer, partition);
                }
                producer.flush();
                consumer.commitAsync();
            }
        }
    }

    private void forwardOnePoll(KafkaConsumer<byte[], byte[]> consumer, TopicPartition partition) {
        var polled = consumer.poll(Duration.ofMillis(Job.COMMIT_MILLIS)).records(partition);
        if (polled.isEmpty()) {
            return;
        }
        List<JsonNode> records = new ArrayList<>(polled.size());
        polled.forEach(message -> records.add(Json.read(message.value())));
        enricher.enrich(records).join();
        for (int i = 0; i < records.size(); i++) {
            var message = polled.get(i);
            byte[] value = Json.write(records.get(i));
            producer.send(new ProducerRecord<>(job.output(), null, message.timestamp(), message.key(), value));
        }
    }
}
