import java.util.HashMap;
import java.util.Map;

/** Something to profile: counts made-up words for some seconds. */
public class Words {
    static Map<String, Integer> count(int words) {
        Map<String, Integer> counts = new HashMap<>();
        for (int i = 0; i < words; i++)
            counts.merge("w" + i % 5000, 1, Integer::sum);
        return counts;
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 1000; i++)
            count(100_000);
    }
}
