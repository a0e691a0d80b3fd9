package landfall.sidecar.dialect;

import java.lang.reflect.Field;

/** A driver's private fields. They may change with its version, so a caller needs another way. */
public final class Internals {
  private Internals() {}

  public static Object value(Object of, String name) throws ReflectiveOperationException {
    return field(of, name).get(of);
  }

  public static Field field(Object of, String name) throws NoSuchFieldException {
    for (Class<?> type = of.getClass(); type != null; type = type.getSuperclass()) {
      for (Field field : type.getDeclaredFields()) {
        if (field.getName().equals(name) && field.trySetAccessible()) {
          return field;
        }
      }
    }
    throw new NoSuchFieldException(name);
  }
}
