package proftop;

import org.jruby.Ruby;
import org.jruby.internal.runtime.methods.DynamicMethod;
import org.jruby.internal.runtime.methods.ProfilingDynamicMethod;
import org.jruby.runtime.ThreadContext;
import org.jruby.runtime.profile.MethodEnhancer;
import org.jruby.runtime.profile.ProfileCollection;
import org.jruby.runtime.profile.ProfileReporter;
import org.jruby.runtime.profile.ProfilingService;

/** What JRuby loads for --profile.service. It counts calls, and streams them to prof-top. */
public final class Service implements ProfilingService {
    /** One for the process, however many Ruby runtimes that has. */
    private static final Streamer STREAMER = Streamer.start();

    private final Methods methods = new Methods();

    public Service(Ruby runtime) {}

    @Override
    public ProfileCollection newProfileCollection(ThreadContext context) {
        return new CallTree(context, methods, STREAMER);
    }

    @Override
    public MethodEnhancer newMethodEnhancer(Ruby runtime) {
        return (name, method) -> {
            if (!STREAMER.isHeard()) {
                return method;
            }
            methods.add(name, method.getRealMethod());
            return new ProfilingDynamicMethod(method);
        };
    }

    @Override
    public ProfileReporter newProfileReporter(ThreadContext context) {
        return collection -> STREAMER.flush((CallTree) collection);
    }

    @Override
    public void addProfiledMethod(String name, DynamicMethod method) {
        methods.add(name, method);
    }
}
