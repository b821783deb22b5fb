package proftop;

import java.util.Iterator;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Tells prof-top, several times a second, what the call trees have gained. */
final class Streamer {
    private static final long PERIOD = TimeUnit.MILLISECONDS.toNanos(200);
    private static final int TRIES_AT_EXIT = 15;

    private final Queue<CallTree> trees = new ConcurrentLinkedQueue<>();
    private final Records records = new Records();
    private volatile boolean heard;

    static Streamer start() {
        Streamer streamer = new Streamer();
        streamer.heard = Channel.open();
        if (streamer.heard) {
            Thread thread = new Thread(streamer::run, "prof-top");
            thread.setDaemon(true);
            thread.start();
            Runtime.getRuntime().addShutdownHook(new Thread(streamer::finish, "prof-top"));
        }
        return streamer;
    }

    boolean isHeard() {
        return heard;
    }

    void follow(CallTree tree) {
        trees.add(tree);
    }

    /** For a thread that is about to end, while prof-top still knows it. */
    synchronized void flush(CallTree tree) {
        if (heard && tree != null) {
            tree.settle();
            write(tree, false);
            records.send();
        }
    }

    private void run() {
        while (!Channel.isGone()) {
            LockSupport.parkNanos(PERIOD);
            flushAll();
        }
        heard = false;
        trees.clear();
    }

    private void finish() {
        for (int tries = 0; tries < TRIES_AT_EXIT && !Channel.isGone() && !flushAll(); tries++) {
            LockSupport.parkNanos(PERIOD);
        }
    }

    /** While prof-top has no room, the counts wait in the trees. */
    private synchronized boolean flushAll() {
        if (!records.send()) {
            return false;
        }
        for (Iterator<CallTree> each = trees.iterator(); each.hasNext(); ) {
            CallTree tree = each.next();
            boolean over = tree.isOver();
            write(tree, !over);
            if (over) {
                each.remove();
            }
        }
        return records.send();
    }

    private void write(CallTree tree, boolean running) {
        for (Node node = tree.root; node != null; node = node.next) {
            long calls = node.calls;
            long time = node.selfTime;

            // A method that is still running has time that nothing has added up yet.
            long now = running && node == tree.current && node != tree.root ? System.nanoTime() : 0;
            if (now != 0) {
                long since = tree.since;
                time += node == tree.current ? Math.max(0, now - since) : 0;
            }
            if (node.id == 0) {
                node.id = records.context(node.parent == null ? 0 : node.parent.id, node.label);
            }
            time = Math.max(time, node.sentTime);
            if (calls > node.sentCalls || time > node.sentTime) {
                records.count(tree.threadId, node.id, calls - node.sentCalls, time - node.sentTime);
                node.sentCalls = calls;
                node.sentTime = time;
            }
        }
    }
}
