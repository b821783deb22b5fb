import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.concurrent.locks.StampedLock;

/**
 * Threads whose waits are known. Usage: Locks SCENE...
 * It says "ready" once all scenes are under way, and ends with its input. A method whose name
 * starts with a scene's is the only code that takes that scene's lock.
 */
public final class Locks {
    interface Work {
        void run() throws Exception;
    }

    static final class Ledger {}

    static final class Left {}

    static final class Right {}

    static final class Mailbox {}

    static final Ledger LEDGER = new Ledger();
    static final Lock REENTRANT = new ReentrantLock(true);
    static final ReadWriteLock SHARED = new ReentrantReadWriteLock(true);
    static volatile long sink;

    static Thread start(Work work) {
        Thread thread = new Thread(() -> {
            try {
                work.run();
            } catch (Exception e) {
                throw new AssertionError(e);
            }
        });
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void repeat(int threads, Work work) {
        for (int i = 0; i < threads; i++) {
            start(() -> {
                for (;;) {
                    work.run();
                    Thread.sleep(1);
                }
            });
        }
    }

    static void await(Thread thread, Thread.State state) throws Exception {
        while (thread.getState() != state) Thread.sleep(1);
    }

    static void monitorSleeps() throws Exception {
        synchronized (LEDGER) {
            Thread.sleep(50);
        }
    }

    static void monitorPasses() {
        synchronized (LEDGER) {
            sink++;
        }
    }

    static synchronized void staticComputes() {
        for (long end = System.nanoTime() + 50_000_000; System.nanoTime() < end;) {
            for (int i = 0; i < 1000; i++) sink += i;
        }
    }

    static synchronized void staticPasses() {
        sink++;
    }

    static void hold(Lock lock, long milliseconds) throws Exception {
        lock.lock();
        if (milliseconds > 0) Thread.sleep(milliseconds);
        lock.unlock();
    }

    static void reentrantSleeps() throws Exception {
        hold(REENTRANT, 50);
    }

    static void reentrantPasses() throws Exception {
        hold(REENTRANT, 0);
    }

    static void sharedReads() throws Exception {
        hold(SHARED.readLock(), 90);
    }

    static void sharedWrites() throws Exception {
        hold(SHARED.writeLock(), 30);
    }

    static void notifiedWaits(Mailbox mailbox) throws Exception {
        synchronized (mailbox) {
            mailbox.wait();
        }
    }

    static void notifiedStays(Mailbox mailbox) throws Exception {
        synchronized (mailbox) {
            mailbox.notifyAll();
            Thread.sleep(Long.MAX_VALUE);
        }
    }

    static void stampedWaits(StampedLock lock) {
        lock.writeLock();
    }

    static void meet(CountDownLatch both) throws Exception {
        both.countDown();
        both.await();
    }

    static void deadlockOfMonitors(Object first, Object second, CountDownLatch both) throws Exception {
        synchronized (first) {
            meet(both);
            synchronized (second) {
                sink++;
            }
        }
    }

    static void deadlockMonitorFirst(Object first, Lock second, CountDownLatch both) throws Exception {
        synchronized (first) {
            meet(both);
            second.lock();
        }
    }

    static void deadlockLockFirst(Lock first, Object second, CountDownLatch both) throws Exception {
        first.lock();
        meet(both);
        synchronized (second) {
            sink++;
        }
    }

    static void timedCircle(Lock first, Lock second, CountDownLatch both) throws Exception {
        first.lock();
        meet(both);
        second.tryLock(1, TimeUnit.HOURS);
    }

    // None of these waits for a lock.
    static void idle() throws Exception {
        Object monitor = new Object();
        Lock lock = new ReentrantLock();

        Executors.newFixedThreadPool(2).invokeAll(java.util.List.of(() -> 1, () -> 2));
        await(start(() -> new CountDownLatch(1).await()), Thread.State.WAITING);
        await(start(() -> new Semaphore(0).acquire()), Thread.State.WAITING);
        await(start(() -> {
            lock.lock();
            lock.newCondition().await();
        }), Thread.State.WAITING);
        await(start(() -> {
            synchronized (monitor) {
                monitor.wait();
            }
        }), Thread.State.WAITING);
        // That others hold their locks meanwhile changes nothing.
        await(start(() -> {
            lock.lock();
            synchronized (monitor) {
                Thread.sleep(Long.MAX_VALUE);
            }
        }), Thread.State.TIMED_WAITING);
    }

    static void play(String scene) throws Exception {
        CountDownLatch both = new CountDownLatch(2);
        Lock one = new ReentrantLock(), other = new ReentrantLock();
        Object left = new Left(), right = new Right(), array = new int[0];
        Mailbox mailbox = new Mailbox();
        StampedLock stamped = new StampedLock();

        switch (scene) {
            case "monitor": {
                repeat(1, Locks::monitorSleeps);
                repeat(3, Locks::monitorPasses);
                break;
            }
            case "static": {
                repeat(1, Locks::staticComputes);
                repeat(2, Locks::staticPasses);
                break;
            }
            case "reentrant": {
                repeat(1, Locks::reentrantSleeps);
                repeat(3, Locks::reentrantPasses);
                break;
            }
            case "shared": {
                repeat(1, Locks::sharedReads);
                repeat(1, Locks::sharedWrites);
                break;
            }
            case "notified": {
                Thread waiter = start(() -> notifiedWaits(mailbox));
                await(waiter, Thread.State.WAITING);
                start(() -> notifiedStays(mailbox));
                await(waiter, Thread.State.BLOCKED);
                break;
            }
            case "stamped": {
                stamped.writeLock();
                await(start(() -> stampedWaits(stamped)), Thread.State.WAITING);
                break;
            }
            case "deadlock": {
                Thread first = start(() -> deadlockOfMonitors(left, right, both));
                await(start(() -> deadlockOfMonitors(right, left, both)), Thread.State.BLOCKED);
                await(first, Thread.State.BLOCKED);
                break;
            }
            case "mixed": {
                start(() -> deadlockMonitorFirst(array, one, both));
                await(start(() -> deadlockLockFirst(one, array, both)), Thread.State.BLOCKED);
                break;
            }
            case "timed": {
                start(() -> timedCircle(one, other, both));
                await(start(() -> timedCircle(other, one, both)), Thread.State.TIMED_WAITING);
                break;
            }
            case "virtual": {
                Runnable nothing = () -> {};
                Object thread = Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, nothing);
                ((Thread) thread).join();
                break;
            }
            case "garbage":
                repeat(1, System::gc);
                break;
            case "idle":
                idle();
                break;
            default:
                throw new IllegalArgumentException(scene);
        }
    }

    public static void main(String[] scenes) throws Exception {
        for (String scene : scenes) play(scene);
        System.out.println("ready");
        System.in.readAllBytes();
        System.exit(0);
    }
}
