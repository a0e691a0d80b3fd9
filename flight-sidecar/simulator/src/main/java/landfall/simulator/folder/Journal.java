package landfall.simulator.folder;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.function.Consumer;

/**
 * A file of JSON lines that only grows, shared by every process on a tenant.
 *
 * <p>Each line is one append, so all readers see one order and a frozen process holds no lock. It
 * uses streams because an interrupt would close a channel.
 */
public final class Journal<T> {
  private final File file;
  private final Class<T> type;
  private long offset;

  public Journal(Path file, Class<T> type) {
    this.file = file.toFile();
    this.type = type;
  }

  public void append(T entry) {
    try (var out = new FileOutputStream(file, true)) {
      out.write((Json.GSON.toJson(entry) + "\n").getBytes(UTF_8));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Hands over each whole line that has not been read yet. */
  public void catchUp(Consumer<T> reader) {
    if (file.length() <= offset) {
      return;
    }
    try (var in = new BufferedInputStream(new FileInputStream(file))) {
      in.skipNBytes(offset);
      var line = new ByteArrayOutputStream();
      for (int next = in.read(); next >= 0; next = in.read()) {
        line.write(next);
        if (next == '\n') {
          reader.accept(Json.GSON.fromJson(line.toString(UTF_8), type));
          offset += line.size();
          line.reset();
        }
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
