package bench;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Objects;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;

/** Generic records, read by the fast reader straight into the output's schema. One to a thread. */
final class Avro {
    private static final byte[] FRAME = {0, 0, 0, 0, 1};

    private final GenericDatumReader<GenericRecord> reader;
    private final GenericDatumWriter<GenericRecord> writer;
    private final ByteArrayOutputStream buffer = new ByteArrayOutputStream();
    private BinaryDecoder decoder;
    private BinaryEncoder encoder;

    private Avro(Schema written, Schema wanted) {
        reader = new GenericDatumReader<>(written, wanted, new GenericData().setFastReaderEnabled(true));
        writer = new GenericDatumWriter<>(wanted);
    }

    static Format<GenericRecord> format(Job.Schemas schemas) {
        Schema input = new Schema.Parser().parse(schemas.input());
        Schema output = new Schema.Parser().parse(schemas.output());
        return new Format<>(serde(input, output), lookup -> {
            int key = output.getField(lookup.key()).pos();
            Schema.Field target = output.getField(lookup.name());
            Schema excerpts = target.schema().getTypes().get(1);
            return new Format.Join<>(
                    serde(excerpts, excerpts), record -> Objects.toString(record.get(key), null), (record, excerpt) -> {
                        record.put(target.pos(), excerpt);
                        return record;
                    });
        });
    }

    private static Serde<GenericRecord> serde(Schema written, Schema wanted) {
        var own = ThreadLocal.withInitial(() -> new Avro(written, wanted));
        return Serdes.serdeFrom((topic, record) -> own.get().write(record), (topic, bytes) -> own.get().read(bytes));
    }

    private GenericRecord read(byte[] bytes) {
        decoder = DecoderFactory.get().binaryDecoder(bytes, FRAME.length, bytes.length - FRAME.length, decoder);
        try {
            return reader.read(null, decoder);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private byte[] write(GenericRecord record) {
        buffer.reset();
        buffer.writeBytes(FRAME);
        encoder = EncoderFactory.get().binaryEncoder(buffer, encoder);
        try {
            writer.write(record, encoder);
            encoder.flush();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        return buffer.toByteArray();
    }
}
