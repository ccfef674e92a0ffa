import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;

/**
 * Java's side of the tests and the benchmark. It ends when its stdin closes.
 *
 * <p>Each line is {@code ACTOR WORD...}, and is answered by {@code ACTOR ok RESULT} or
 * {@code ACTOR failed CAUSE}. An actor's first line says what it works on, as
 * {@code KIND SERVERS NAME...}. The later ones are {@code VERB NUMBER...}.
 */
public final class Peer {
    /** What an actor works on. */
    interface Subject {
        Object run(String verb, List<Integer> numbers) throws Exception;
    }

    /** A thread of its own, since Java's locks belong to threads. */
    private static final class Actor {
        final Executor thread = Executors.newSingleThreadExecutor();
        private Subject subject;

        String answer(String first, List<String> rest) {
            try {
                if (subject == null) {
                    subject = Subjects.open(first, rest.get(0), rest.subList(1, rest.size()));
                    return "ok ";
                }
                return "ok " + subject.run(first, rest.stream().map(Integer::valueOf).toList());
            } catch (Exception error) {
                return "failed " + error.toString().replace('\n', ' ');
            }
        }
    }

    private Peer() {}

    public static void main(String[] arguments) throws IOException {
        Map<String, Actor> actors = new HashMap<>();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            List<String> words = List.of(line.split(" "));
            String id = words.get(0);
            Actor actor = actors.computeIfAbsent(id, unused -> new Actor());
            actor.thread.execute(
                    () -> System.out.println(id + " " + actor.answer(words.get(1), words.subList(2, words.size()))));
        }
        Runtime.getRuntime().halt(0);
    }
}
