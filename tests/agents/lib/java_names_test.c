/* How Java methods are shown. */
#include "agents/lib/java_names.h"
#include "tests/support/check.h"

TEST(names_read_as_in_source)
{
    struct pt_java_name plain =
        pt_java_name("a/b/Map$Node", "get", "([[ILa/Key;Z)[La/V;", "Map.java", 0);
    struct pt_java_name hidden =
        pt_java_name("a/Main$$Lambda+0x00007f01", "run", "([Lcut", NULL, 0);

    CHECK_TEXT(plain.name, "a.b.Map$Node.get");
    CHECK_TEXT(plain.signature, "a.V[] a.b.Map$Node.get(int[][], a.Key, boolean)");
    CHECK_TEXT(plain.file, "a/b/Map.java");
    CHECK_TEXT(hidden.name, "a.Main$$Lambda.run");
    CHECK(!plain.glue && hidden.glue && !hidden.file);
    pt_java_name_clear(&plain);
    pt_java_name_clear(&hidden);
}

TEST(generated_names_lose_what_differs_between_runs)
{
    static const char *const names[][2] = {
        {"a/Main$$Lambda$14+0x00007f01", "a/Main$$Lambda"},
        {"long a.Main$$Lambda$3/0x0000000800c01000.get(int)", "long a.Main$$Lambda.get(int)"},
        {"java/lang/invoke/LambdaForm$MH+0x00007f02", "java/lang/invoke/LambdaForm$MH"},
        {"(Ljdk/proxy2/$Proxy17;)V", "(Ljdk/proxy/$Proxy;)V"},
        {"jdk/internal/reflect/GeneratedSerializationConstructorAccessor9",
         "jdk/internal/reflect/GeneratedSerializationConstructorAccessor"},
        {"a/Shop$$EnhancerBySpringCGLIB$$1f0c3e9a", "a/Shop$$EnhancerBySpringCGLIB"},
        {"a/Shop$$SpringCGLIB$$0", "a/Shop$$SpringCGLIB"},
        {"a/Shop$MockitoMock$x7Gh2kLq$auxiliary$Zr5TqB1c", "a/Shop$MockitoMock$auxiliary"},
        {"a/Shop_$$_jvst5c1_3", "a/Shop_$$_jvst"},
        {"org/jruby/gen/InterfaceImpl1234567", "org/jruby/gen/InterfaceImpl"},
        {"a/Main$1", "a/Main$1"},
        {"a/proxy2/Http$Proxy2Way", "a/proxy2/Http$Proxy2Way"},
        {"lambda$main$0", "lambda$main$0"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *stable = pt_java_stable_text(names[i][0]);

        CHECK_TEXT(stable, names[i][1]);
    }
}

TEST(a_class_has_the_name_that_source_code_gives_it)
{
    static const char *const names[][2] = {{"a/Main$Inner", "a.Main$Inner"},
                                           {"[[I", "int[][]"},
                                           {"[La/Main;", "a.Main[]"},
                                           {"jdk/proxy2/$Proxy17", "jdk.proxy.$Proxy"}};

    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autofree char *name = pt_java_class_name(names[i][0]);

        CHECK_TEXT(name, names[i][1]);
    }
}
