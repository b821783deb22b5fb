import javax.tools.ToolProvider;

/** Runs javac on one file, in this JVM, until it is ended. Arguments: those of javac. */
public class Recompile {
    public static void main(String[] arguments) {
        for (int round = 0;; round++) {
            ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments);
            if (round == 20)
                System.out.println("ready");
        }
    }
}
