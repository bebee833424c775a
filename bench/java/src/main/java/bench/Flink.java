package bench;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.streaming.api.datastream.AsyncDataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.async.ResultFuture;
import org.apache.flink.streaming.api.functions.async.RichAsyncFunction;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;

/** One chain of operators on a local cluster: source, batches, asynchronous lookups, sink. A message is a key and a value. */
public final class Flink {
    private static final TypeInformation<Tuple2<byte[], byte[]>> MESSAGE =
            Types.TUPLE(Types.PRIMITIVE_ARRAY(Types.BYTE), Types.PRIMITIVE_ARRAY(Types.BYTE));
    /** The batches that each thread has under way. */
    private static final int CAPACITY = 3;

    private Flink() {}

    public static void main(String[] args) throws Exception {
        Job job = Job.load();
        var flink = StreamExecutionEnvironment.createLocalEnvironment(job.tuning().threads(), settings());
        var batches = flink.fromSource(source(job), WatermarkStrategy.noWatermarks(), "input")
                .transform("batches", Types.LIST(MESSAGE), new Batches<>(job.tuning().batch()));
        AsyncDataStream.orderedWait(batches, new Lookups(), 1, TimeUnit.MINUTES, CAPACITY)
                .returns(MESSAGE)
                .sinkTo(sink(job));
        flink.execute();
    }

    private static Configuration settings() {
        return Configuration.fromMap(Map.of(
                "pipeline.object-reuse", "true",
                "execution.checkpointing.interval", Job.COMMIT_MILLIS + " ms",
                "execution.checkpointing.dir", new File("checkpoints").toURI().toString(),
                "restart-strategy.type", "none",
                // The chain sends nothing over the network.
                "taskmanager.memory.network.min", "4 mb",
                "taskmanager.memory.network.max", "4 mb",
                "rest.bind-address", "127.0.0.1",
                "jobmanager.bind-host", "127.0.0.1",
                "taskmanager.bind-host", "127.0.0.1"));
    }

    private static KafkaSource<Tuple2<byte[], byte[]>> source(Job job) {
        return KafkaSource.<Tuple2<byte[], byte[]>>builder()
                .setProperties(properties(job.consumerSettings()))
                .setGroupId(job.group())
                .setTopics(job.input())
                .setDeserializer(new Messages())
                .build();
    }

    private static KafkaSink<Tuple2<byte[], byte[]>> sink(Job job) {
        String topic = job.output();
        KafkaRecordSerializationSchema<Tuple2<byte[], byte[]>> records =
                (message, context, timestamp) -> new ProducerRecord<>(topic, message.f0, message.f1);
        return KafkaSink.<Tuple2<byte[], byte[]>>builder()
                .setKafkaProducerConfig(properties(job.producerSettings()))
                .setDeliveryGuarantee(DeliveryGuarantee.AT_LEAST_ONCE)
                .setRecordSerializer(records)
                .build();
    }

    private static Properties properties(Map<String, Object> settings) {
        var properties = new Properties();
        settings.forEach((name, value) -> properties.setProperty(name, value.toString()));
        return properties;
    }

    private static final class Messages implements KafkaRecordDeserializationSchema<Tuple2<byte[], byte[]>> {
        private static final long serialVersionUID = 1;

        @Override
        public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<Tuple2<byte[], byte[]>> out) {
            out.collect(Tuple2.of(record.key(), record.value()));
        }

        @Override
        public TypeInformation<Tuple2<byte[], byte[]>> getProducedType() {
            return MESSAGE;
        }
    }

    private static final class Lookups extends RichAsyncFunction<List<Tuple2<byte[], byte[]>>, Tuple2<byte[], byte[]>> {
        private static final long serialVersionUID = 1;

        private transient Enricher enricher;

        @Override
        public void open(OpenContext context) throws IOException {
            enricher = new Enricher(Job.load());
        }

        @Override
        public void asyncInvoke(List<Tuple2<byte[], byte[]>> batch, ResultFuture<Tuple2<byte[], byte[]>> result) {
            List<JsonNode> records = new ArrayList<>(batch.size());
            batch.forEach(message -> records.add(Json.read(message.f1)));
            enricher.enrich(records).thenRun(() -> {
                // A checkpoint may hold the batch, so that stays as it is.
                List<Tuple2<byte[], byte[]>> enriched = new ArrayList<>(batch.size());
                for (int i = 0; i < batch.size(); i++) {
                    enriched.add(Tuple2.of(batch.get(i).f0, Json.write(records.get(i))));
                }
                result.complete(enriched);
            }).exceptionally(error -> {
                result.completeExceptionally(error);
                return null;
            });
        }
    }
}
