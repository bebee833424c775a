package bench;

import bench.Flights.Airline;
import bench.Flights.Destination;
import bench.Flights.Flight;
import bench.Flights.Plane;
import com.google.protobuf.CodedOutputStream;
import com.google.protobuf.Message;
import com.google.protobuf.Parser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.function.BiFunction;
import java.util.function.Function;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** Generated classes. A flight stays in its builder from one join to the next. */
final class Protobuf {
    private static final byte[] FRAME = {0, 0, 0, 0, 1, 0};

    private Protobuf() {}

    static Format<Flight.Builder> format() {
        Serde<Flight.Builder> flights = Serdes.serdeFrom(
                (topic, flight) -> write(flight.build()), (topic, bytes) -> read(Flight.parser(), bytes).toBuilder());
        return new Format<>(flights, lookup -> switch (lookup.name()) {
            case "airline" -> join(Airline.parser(), Flight.Builder::getCarrier, Flight.Builder::setAirline);
            case "plane" -> join(Plane.parser(), Flight.Builder::getTailnum, Flight.Builder::setPlane);
            default -> join(Destination.parser(), Flight.Builder::getDest, Flight.Builder::setDestination);
        });
    }

    private static <E extends Message> Format.Join<Flight.Builder, E> join(
            Parser<E> parser, Function<Flight.Builder, String> key, BiFunction<Flight.Builder, E, Flight.Builder> set) {
        Serde<E> excerpts = Serdes.serdeFrom((topic, excerpt) -> write(excerpt), (topic, bytes) -> read(parser, bytes));
        return new Format.Join<>(excerpts, key, (flight, excerpt) -> excerpt == null ? flight : set.apply(flight, excerpt));
    }

    private static <M> M read(Parser<M> parser, byte[] bytes) {
        try {
            return parser.parseFrom(bytes, FRAME.length, bytes.length - FRAME.length);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static byte[] write(Message message) {
        byte[] bytes = Arrays.copyOf(FRAME, FRAME.length + message.getSerializedSize());
        try {
            message.writeTo(CodedOutputStream.newInstance(bytes, FRAME.length, message.getSerializedSize()));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return bytes;
    }
}
