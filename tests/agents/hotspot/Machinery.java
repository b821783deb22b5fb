import com.sun.management.OperatingSystemMXBean;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.zip.CRC32C;

/**
 * Workloads for the JVM's own machinery. Usage: Machinery MILLISECONDS SCENE...
 * It says "ready", runs each scene after a line of input, says "done", and ends with its input.
 */
public final class Machinery {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    static final OperatingSystemMXBean PROCESS =
        ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
    static volatile Object kept;
    static volatile long sink;
    static long budget;
    static long virtualEnd;

    interface Step {
        void run() throws Exception;
    }

    static void repeat(Step step) throws Exception {
        long end = CLOCK.getCurrentThreadCpuTime() + budget;
        while (CLOCK.getCurrentThreadCpuTime() < end) step.run();
    }

    static void mix(int rounds) {
        long x = sink;
        for (int i = 0; i < rounds; i++) x = x * 31 + (x >>> 7);
        sink = x;
    }

    // It is called too seldom to be compiled, so the interpreter enters the intrinsic.
    static void checksum(byte[] data) {
        new CRC32C().update(data, 0, data.length);
    }

    static void cold() {
        byte[] data = new byte[16 << 20];
        for (int i = 0; i < 60; i++) checksum(data);
    }

    static void digest() throws Exception {
        MessageDigest sha = MessageDigest.getInstance("SHA-512");
        byte[] block = new byte[4096];
        repeat(() -> { for (int i = 0; i < 100; i++) kept = sha.digest(block); });
    }

    static void serve(IntUnaryOperator plugin) throws Exception {
        repeat(() -> { for (int i = 0; i < 1000; i++) sink += plugin.applyAsInt(i); });
    }

    static void plugins() throws Exception {
        for (int i = 0; i < 4; i++) {
            serve(new Scenes.Loader().load("Scenes$Left"));
            System.gc();
        }
    }

    static void garbage() {
        List<int[]> live = new ArrayList<>();
        for (int i = 0; i < 1_000_000; i++) live.add(new int[1]);
        for (int i = 0; i < 3; i++) System.gc();
        kept = live;
    }

    static void names() throws Exception {
        Thread thread = new Thread(() -> {
            try {
                repeat(() -> mix(100_000));
                Thread.currentThread().setName("a rather long name, \u00fcnd \u4e16\u754c");
                repeat(() -> mix(100_000));
                Thread.sleep(500);
            } catch (Exception failure) {
                throw new IllegalStateException(failure);
            }
        }, "the first name of this thread");
        thread.start();
        thread.join();
    }

    // Only the innermost of these frames return to the carrier's stack after a yield.
    static void descend(int depth, Runnable work) {
        if (depth > 0) {
            descend(depth - 1, work);
            return;
        }
        while (PROCESS.getProcessCpuTime() < virtualEnd) {
            Thread.yield();
            work.run();
        }
    }

    static final int ROUNDS = Integer.getInteger("rounds", 3_000_000); // between two yields

    static void shallowWork() {
        mix(ROUNDS);
    }

    static void deepWork() {
        mix(ROUNDS);
    }

    static void shallow() {
        descend(8, Machinery::shallowWork);
    }

    static void deep() {
        descend(20, Machinery::deepWork);
    }

    static void virtual() throws Exception {
        List<Thread> threads = new ArrayList<>();
        virtualEnd = PROCESS.getProcessCpuTime() + 3 * budget;
        for (int i = 0; i < 6; i++) {
            Runnable task = i % 2 == 0 ? Machinery::shallow : Machinery::deep;
            threads.add((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class)
                                             .invoke(null, task));
        }
        for (Thread thread : threads) thread.join();
    }

    public static void main(String[] arguments) throws Exception {
        budget = Long.parseLong(arguments[0]) * 1_000_000;
        System.out.println("ready");
        System.in.read();
        for (int i = 1; i < arguments.length; i++) {
            switch (arguments[i]) {
                case "cold": cold(); break;
                case "digest": digest(); break;
                case "plugins": plugins(); break;
                case "garbage": garbage(); break;
                case "names": names(); break;
                case "virtual": virtual(); break;
                default: throw new IllegalArgumentException(arguments[i]);
            }
        }
        System.out.println("done");
        System.in.read();
    }
}
