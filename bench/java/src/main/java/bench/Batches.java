package bench;

import java.util.ArrayList;
import java.util.List;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Gathers records into lists. It empties itself before each checkpoint, so it needs neither state nor a shuffle. */
final class Batches<T> extends AbstractStreamOperator<List<T>> implements OneInputStreamOperator<T, List<T>> {
    private static final long serialVersionUID = 1;
    private static final long LINGER_MILLIS = 20;

    private final int size;
    private transient List<T> batch;

    Batches(int size) {
        this.size = size;
    }

    @Override
    public void processElement(StreamRecord<T> record) {
        if (batch == null) {
            List<T> begun = new ArrayList<>(size);
            batch = begun;
            var clock = getProcessingTimeService();
            clock.registerTimer(clock.getCurrentProcessingTime() + LINGER_MILLIS, time -> {
                if (batch == begun) {
                    flush();
                }
            });
        }
        batch.add(record.getValue());
        if (batch.size() == size) {
            flush();
        }
    }

    @Override
    public void prepareSnapshotPreBarrier(long checkpoint) {
        flush();
    }

    private void flush() {
        if (batch != null) {
            // A full queue downstream runs timers while it waits, and they must not find this batch.
            List<T> full = batch;
            batch = null;
            output.collect(new StreamRecord<>(full));
        }
    }
}
