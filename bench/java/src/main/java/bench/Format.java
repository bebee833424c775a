package bench;

import java.util.function.BiFunction;
import java.util.function.Function;
import org.apache.kafka.common.serialization.Serde;

/** How Kafka Streams reads, joins and writes the records of one format. */
record Format<R>(Serde<R> records, Function<Lookup, Join<R, ?>> joins) {
    /** {@code enrich} is given a null excerpt for a miss. */
    record Join<R, E>(Serde<E> excerpts, Function<R, String> key, BiFunction<R, E, R> enrich) {}
}
