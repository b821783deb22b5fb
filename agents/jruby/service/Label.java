package proftop;

import java.util.Objects;

/** A method as prof-top shows it. */
final class Label {
    static final Label TOP = new Label("(top)", "", 0);
    static final Label TRUNCATED = new Label("[truncated]", "", 0);
    static final Label UNKNOWN = new Label("[unknown method]", "", 0);

    final String name;
    final String file;
    final int line;

    Label(String name, String file, int line) {
        this.name = name;
        this.file = file;
        this.line = line;
    }

    @Override
    public boolean equals(Object other) {
        if (!(other instanceof Label)) {
            return false;
        }
        Label label = (Label) other;
        return name.equals(label.name) && file.equals(label.file) && line == label.line;
    }

    @Override
    public int hashCode() {
        return Objects.hash(name, file, line);
    }
}
