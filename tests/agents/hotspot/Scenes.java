import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.security.MessageDigest;
import java.util.function.IntUnaryOperator;
import java.util.function.IntSupplier;
import java.util.zip.Adler32;

/**
 * Workloads whose stacks are known. Usage: Scenes MILLISECONDS SCENE...
 * It warms up, says "ready", and at the end of its input runs each scene for that much CPU time.
 */
public final class Scenes {
    static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    static final byte[] BYTES = new byte[1 << 14];
    static long sink;
    static long heavyTime;
    static long lightTime;

    static long work(int rounds) {
        long x = sink;
        for (int i = 0; i < rounds; i++) x = x * 31 + (x >> 7) + i; // line: work
        return x;
    }

    static void heavy() {
        sink += work(45_000); // line: heavy
    }

    static void light() {
        sink += work(15_000);
    }

    // Spells of many samples each leave little to chance.
    static void split() {
        long start = CLOCK.getCurrentThreadCpuTime();
        for (int i = 0; i < 100; i++) heavy();
        long middle = CLOCK.getCurrentThreadCpuTime();
        for (int i = 0; i < 100; i++) light();
        heavyTime += middle - start;
        lightTime += CLOCK.getCurrentThreadCpuTime() - middle;
    }

    // Calls too short to be more than prologue, epilogue and dispatch. Only ever A, B, C, A...
    interface Link {
        int follow(int depth);
    }

    static final class A implements Link {
        public int follow(int depth) {
            return depth == 0 ? 1 : next(1, depth) + 1;
        }
    }

    static final class B implements Link {
        public synchronized int follow(int depth) {
            return depth == 0 ? 2 : next(2, depth) + 2;
        }
    }

    static final class C implements Link {
        public int follow(int depth) {
            return depth == 0 ? 3 : next(0, depth) + 3;
        }
    }

    static final Link[] LINKS = {new A(), new B(), new C()};

    static int next(int link, int depth) {
        return LINKS[link].follow(depth - 1);
    }

    static void calls() {
        for (int depth = 1; depth < 12; depth++) sink += next(0, depth);
    }

    static final RuntimeException FAILURE = new RuntimeException();

    static void fail(int depth) {
        if (depth == 0) throw FAILURE;
        fail(depth - 1);
    }

    static void exceptions() {
        try {
            fail(8);
        } catch (RuntimeException expected) {
            sink++;
        }
    }

    static void intrinsics() throws Exception {
        for (int i = 0; i < 1500; i++) System.arraycopy(BYTES, 0, BYTES, 8192, 8000 + i % 40);
        sink += MessageDigest.getInstance("SHA-256").digest(new byte[1024])[0];
        for (int i = 0; i < 5000; i++) sink += (long) Math.pow(Math.sin(i), 3);
    }

    static void natives() {
        new Adler32().update(BYTES);
        for (int i = 0; i < 50; i++) sink += Runtime.getRuntime().freeMemory();
    }

    static MethodHandle handle;

    static void handles() throws Throwable {
        if (handle == null) {
            MethodType type = MethodType.methodType(long.class, int.class);
            handle = MethodHandles.lookup().findStatic(Scenes.class, "work", type);
        }
        for (int i = 0; i < 100; i++) sink += (long) handle.invokeExact(3);
    }

    // Two classes take turns at being loaded, compiled and unloaded, at the same addresses.
    public static final class Left implements IntUnaryOperator {
        public int applyAsInt(int x) {
            for (int i = 0; i < 500; i++) x = x * 31 + (x >> 3);
            return x;
        }
    }

    public static final class Right implements IntUnaryOperator {
        public int applyAsInt(int x) {
            for (int i = 0; i < 500; i++) x = x * 33 + (x >> 5);
            return x;
        }
    }

    static final class Loader extends ClassLoader {
        IntUnaryOperator load(String name) throws Exception {
            try (InputStream file = Scenes.class.getResourceAsStream(name + ".class")) {
                byte[] code = file.readAllBytes();
                Class<?> loaded = defineClass(name, code, 0, code.length);
                return (IntUnaryOperator) loaded.getConstructor().newInstance();
            }
        }
    }

    static void left(IntUnaryOperator operator) {
        for (int i = 0; i < 40_000; i++) sink += operator.applyAsInt(i);
    }

    static void right(IntUnaryOperator operator) {
        for (int i = 0; i < 40_000; i++) sink += operator.applyAsInt(i);
    }

    static void unloading() throws Exception {
        left(new Loader().load("Scenes$Left"));
        System.gc();
        right(new Loader().load("Scenes$Right"));
        System.gc();
    }

    // The compiled deoptimised() counts on Plain having no subclass. One is loaded beneath it.
    public static class Plain {
        public int value() {
            return 1;
        }
    }

    public static final class Fancy extends Plain {
        public int value() {
            return 2;
        }
    }

    static Plain plain = new Plain();
    static long budget;

    static void betray() throws Exception {
        if (budget == 0) return;
        Class.forName("Scenes$Fancy");
        long end = CLOCK.getCurrentThreadCpuTime() + budget;
        while (CLOCK.getCurrentThreadCpuTime() < end) light();
    }

    static void deoptimised() throws Exception {
        betray(); // line: deoptimised
        sink += plain.value();
    }

    // Once it is inlined, nothing in it needs a record. It has nearly all of its caller's time.
    static long small(long x) {
        x = (x ^ x >>> 9) * x + 1;
        x = (x ^ x >>> 8) * x + 1;
        return x * x + x;
    }

    static void inlined() {
        long x = sink;
        for (int i = 0; i < 2000; i++) x = small(small(small(x)));
        sink = x;
    }

    // The JVM numbers each kind of generated class in the order of first use.
    static void others() throws Exception {
        Runnable lambda = () -> sink++;
        lambda.run();
        ((Runnable) proxy(Runnable.class)).run();
        Method method = Scenes.class.getDeclaredMethod("calls");
        for (int i = 0; i < 20; i++) method.invoke(null);
    }

    static Object proxy(Class<?> type) {
        return Proxy.newProxyInstance(Scenes.class.getClassLoader(), new Class<?>[] {type},
                                      (self, method, arguments) -> (int) work(15_000));
    }

    static IntSupplier supplier;
    static Method reflected;

    static void generated() throws Exception {
        if (supplier == null) {
            supplier = (IntSupplier) proxy(IntSupplier.class);
            reflected = Scenes.class.getDeclaredMethod("light");
        }
        for (Runnable lambda : new Runnable[] {Scenes::heavy, Scenes::light}) lambda.run();
        sink += supplier.getAsInt();
        reflected.invoke(null);
    }

    static void play(String scene, long time) throws Throwable {
        long end = CLOCK.getCurrentThreadCpuTime() + time;
        while (CLOCK.getCurrentThreadCpuTime() < end) {
            switch (scene) {
                case "split": split(); break;
                case "calls": for (int i = 0; i < 200; i++) calls(); break;
                case "exceptions": for (int i = 0; i < 20; i++) exceptions(); break;
                case "intrinsics": intrinsics(); break;
                case "natives": natives(); break;
                case "handles": for (int i = 0; i < 20; i++) handles(); break;
                case "inlined": for (int i = 0; i < 20; i++) inlined(); break;
                case "others": others(); return;
                case "generated": generated(); break;
                case "unloading": unloading(); break;
                case "deoptimised": for (int i = budget == 0 ? 999 : 1; i > 0; i--) deoptimised(); break;
                default: throw new IllegalArgumentException(scene);
            }
        }
    }

    public static void main(String[] arguments) throws Throwable {
        long time = Long.parseLong(arguments[0]) * 1_000_000;
        for (int i = 1; i < arguments.length; i++) play(arguments[i], time / 4);
        System.out.println("ready");
        System.in.read();

        heavyTime = lightTime = 0;
        budget = time;
        for (int i = 1; i < arguments.length; i++) play(arguments[i], time);
        System.out.println("heavy " + 100.0 * heavyTime / (heavyTime + lightTime));
        System.in.read();
    }
}
