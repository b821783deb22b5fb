package proftop;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.Queue;

/** Writes the records that counts.h describes, and keeps each until it is sent. */
final class Records {
    private static final int SIZE = 32 * 1024;
    private static final int LONGEST_TEXT = 1024;
    private static final int LONGEST_ENTRY = 2 * LONGEST_TEXT + 32;

    private final Map<Label, Integer> methods = new HashMap<>();
    private final Map<Long, Integer> contexts = new HashMap<>();
    private final Queue<byte[]> unsent = new ArrayDeque<>();
    private final byte[] bytes = new byte[SIZE];
    private ByteBuffer record; // null until it has an entry

    /** The id of a context, which all threads share. It is announced if it is new. */
    int context(int caller, Label label) {
        int method = methods.computeIfAbsent(label, this::announce);
        return contexts.computeIfAbsent((long) method << 32 | caller, key -> {
            int id = contexts.size() + 1;
            entry('C').putInt(id).putInt(caller).putInt(method);
            return id;
        });
    }

    void count(int threadId, int context, long calls, long time) {
        entry('V').putInt(threadId).putInt(context).putLong(calls).putLong(time);
    }

    /** False if some must wait for room. */
    boolean send() {
        seal();
        while (!unsent.isEmpty() && Channel.send(unsent.peek())) {
            unsent.remove();
        }
        return unsent.isEmpty();
    }

    private int announce(Label label) {
        int id = methods.size() + 1;
        entry('M').putInt(id).putInt(label.line);
        putText(label.name);
        putText(label.file);
        return id;
    }

    private void putText(String text) {
        byte[] encoded = text.getBytes(StandardCharsets.UTF_8);
        int length = Math.min(encoded.length, LONGEST_TEXT);
        record.putInt(length).put(encoded, 0, length);
    }

    private ByteBuffer entry(char kind) {
        if (record != null && record.remaining() < LONGEST_ENTRY) {
            seal();
        }
        if (record == null) {
            record = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
        }
        return record.put((byte) kind);
    }

    private void seal() {
        if (record != null) {
            unsent.add(Arrays.copyOf(bytes, record.position()));
            record = null;
        }
    }
}
