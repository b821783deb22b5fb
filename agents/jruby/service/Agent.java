package proftop;

/** Makes the jar a Java agent: the one way onto the class path that no command line undoes. */
public final class Agent {
    private Agent() {}

    public static void premain(String library) {
        Channel.library = library;
    }
}
