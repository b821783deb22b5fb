package proftop;

/** One calling context of one thread. */
final class Node {
    private static final Node[] NO_CHILDREN = new Node[1];

    final Node parent;
    final long serial;
    final Label label;

    // Written by the thread, and read by the streamer as they grow.
    long calls;
    long selfTime;
    volatile Node next; // in the order of creation, so a parent comes before its children

    // The streamer's own.
    int id;
    long sentCalls;
    long sentTime;

    // The thread's own: a hash table that is at most half full.
    private Node[] children = NO_CHILDREN;
    private int childCount;

    Node(Node parent, long serial, Label label) {
        this.parent = parent;
        this.serial = serial;
        this.label = label;
    }

    private static int slot(Node[] table, long serial) {
        int index = (int) (serial * 0x9e3779b97f4a7c15L >>> 32) & (table.length - 1);
        while (table[index] != null && table[index].serial != serial) {
            index = (index + 1) & (table.length - 1);
        }
        return index;
    }

    /** Null if there is none. */
    Node child(long serial) {
        return children[slot(children, serial)];
    }

    void adopt(Node child) {
        if (2 * (childCount + 1) > children.length) {
            Node[] larger = new Node[2 * children.length];
            for (Node known : children) {
                if (known != null) {
                    larger[slot(larger, known.serial)] = known;
                }
            }
            children = larger;
        }
        children[slot(children, child.serial)] = child;
        childCount++;
    }
}
