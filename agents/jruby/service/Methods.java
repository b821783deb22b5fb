package proftop;

import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jruby.MetaClass;
import org.jruby.RubyBasicObject;
import org.jruby.RubyModule;
import org.jruby.internal.runtime.methods.DynamicMethod;
import org.jruby.runtime.PositionAware;

/** Ruby's methods by serial number, which is all that JRuby tells of a call. None is kept alive. */
final class Methods {
    private static final class Entry extends WeakReference<DynamicMethod> {
        final long serial;
        final String name;
        volatile Label label;

        Entry(String name, DynamicMethod method, ReferenceQueue<DynamicMethod> queue) {
            super(method, queue);
            this.serial = method.getSerialNumber();
            this.name = name != null ? name : method.getName();
        }
    }

    private final Map<Long, Entry> entries = new ConcurrentHashMap<>();
    private final ReferenceQueue<DynamicMethod> collected = new ReferenceQueue<>();

    /** A method with several names goes by its first. */
    void add(String name, DynamicMethod method) {
        for (Reference<?> gone = collected.poll(); gone != null; gone = collected.poll()) {
            entries.remove(((Entry) gone).serial);
        }
        entries.computeIfAbsent(method.getSerialNumber(), key -> new Entry(name, method, collected));
    }

    /** Waits for the first call, as a class may get its name later than its methods. */
    Label label(long serial) {
        Entry entry = entries.get(serial);
        DynamicMethod method = entry == null ? null : entry.get();
        if (method == null) {
            return Label.UNKNOWN;
        }
        if (entry.label == null) {
            entry.label = describe(entry.name, method);
        }
        return entry.label;
    }

    private static Label describe(String name, DynamicMethod method) {
        String fullName = prefix(method.getImplementationClass()) + name;
        PositionAware position = method instanceof PositionAware ? (PositionAware) method : null;
        if (position == null || position.getFile() == null) {
            return new Label(fullName, "", 0);
        }
        return new Label(fullName, position.getFile(), Math.max(0, position.getLine() + 1));
    }

    private static String prefix(RubyModule owner) {
        if (!(owner instanceof MetaClass)) {
            return owner == null ? "" : owner.getName() + "#";
        }
        RubyBasicObject attached = ((MetaClass) owner).getAttached();
        if (attached instanceof RubyModule) {
            return ((RubyModule) attached).getName() + ".";
        }
        return ((MetaClass) owner).getRealClass().getName() + "(singleton)#";
    }
}
