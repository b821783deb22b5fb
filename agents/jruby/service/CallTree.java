package proftop;

import java.lang.ref.WeakReference;
import java.util.Arrays;
import org.jruby.runtime.ThreadContext;
import org.jruby.runtime.profile.ProfileCollection;

/** The calls of one thread or fiber. It takes no lock after the first of them. */
final class CallTree implements ProfileCollection {
    /** Past this many contexts, a new one keeps its method but not its callers. */
    private static final int MAX_NODES = Integer.getInteger("proftop.contexts", 500_000);

    final Node root = new Node(null, 0, Label.TOP);
    int threadId;
    volatile Node current = root;
    volatile long since; // when the time of the current node was last added up

    private final WeakReference<ThreadContext> context;
    private final Methods methods;
    private final Streamer streamer;
    private Thread thread;
    private Node newest = root;
    private Node overflow;
    private int nodeCount;
    private Node[] callers = new Node[32];
    private int depth;

    CallTree(ThreadContext context, Methods methods, Streamer streamer) {
        this.context = new WeakReference<>(context);
        this.methods = methods;
        this.streamer = streamer;
    }

    @Override
    public void profileEnter(long serial) {
        if (!streamer.isHeard()) {
            return;
        }
        if (thread == null) {
            begin();
        }

        // A stack overflow may strike at any call, so nothing changes until the last is made.
        Node caller = current;
        Node callee = caller.child(serial);
        if (callee == null) {
            callee = nodeCount < MAX_NODES ? add(caller, serial, methods.label(serial)) : cut(serial);
        }
        if (depth == callers.length) {
            callers = Arrays.copyOf(callers, 2 * depth);
        }
        charge();
        callers[depth++] = caller;
        callee.calls++;
        current = callee;
    }

    /** JRuby gives the serial of the caller, by which a return that was missed is made good. */
    @Override
    public void profileExit(long callerSerial, long startTime) {
        if (depth == 0 || !streamer.isHeard()) {
            return;
        }
        charge();
        int level = depth - 1;
        while (level >= 0 && callers[level].serial != callerSerial) {
            level--;
        }
        depth = level < 0 ? depth - 1 : level;
        current = callers[depth];
    }

    /** Adds the time since the last call or return, if this is the tree's own thread. */
    void settle() {
        if (thread == Thread.currentThread()) {
            charge();
        }
    }

    /** Fibers end on threads that live on, and Java's threads end unreported. */
    boolean isOver() {
        return context.get() == null || !thread.isAlive();
    }

    /** The tree may have been made on another thread than the one that it is for. */
    private void begin() {
        threadId = Channel.threadId();
        since = System.nanoTime();
        thread = Thread.currentThread();
        streamer.follow(this);
    }

    /** In this order, the streamer may see too little time but never too much. */
    private void charge() {
        long now = System.nanoTime();
        long spent = now - since;
        since = now;
        current.selfTime += spent;
    }

    private Node add(Node parent, long serial, Label label) {
        Node node = new Node(parent, serial, label);
        if (parent != null) {
            parent.adopt(node);
        }
        newest.next = node;
        newest = node;
        nodeCount++;
        return node;
    }

    private Node cut(long serial) {
        if (overflow == null) {
            overflow = add(null, 0, Label.TRUNCATED);
        }
        Node known = overflow.child(serial);
        return known != null ? known : add(overflow, serial, methods.label(serial));
    }
}
