import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;

/** Takes pairs of a URL and a JSON body, posts each with Java's default client, and prints the answers. */
public class DefaultClient {
    public static void main(String[] arguments) throws Exception {
        var client = HttpClient.newHttpClient();
        for (int at = 0; at < arguments.length; at += 2) {
            var request = HttpRequest.newBuilder(URI.create(arguments[at]))
                .header("Content-Type", "application/json; charset=UTF-8")
                .POST(BodyPublishers.ofString(arguments[at + 1]));
            System.out.println(client.send(request.build(), BodyHandlers.ofString()).body());
        }
    }
}
