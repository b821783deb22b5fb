package proftop;

/** The way to prof-top. None of this blocks. The native half is channel_binding.c. */
final class Channel {
    static volatile String library;

    private Channel() {}

    /** False if prof-top is out of reach. */
    static boolean open() {
        try {
            System.load(library);
            return join();
        } catch (LinkageError | RuntimeException error) {
            System.err.println("prof-top: calls cannot be counted: " + error);
            return false;
        }
    }

    private static native boolean join();

    /** False if there is no room just now. */
    static native boolean send(byte[] record);

    static native boolean isGone();

    /** The kernel's id for the calling thread. */
    static native int threadId();
}
