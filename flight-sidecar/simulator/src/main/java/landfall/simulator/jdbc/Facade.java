package landfall.simulator.jdbc;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.SQLFeatureNotSupportedException;

/** Implements a JDBC interface with the public methods that an object has; the rest are refused. */
final class Facade {
  private Facade() {}

  static <T> T of(Class<T> api, Object target) {
    return api.cast(
        Proxy.newProxyInstance(
            Facade.class.getClassLoader(),
            new Class<?>[] {api},
            (proxy, method, arguments) ->
                method.getName().equals("equals")
                    ? proxy == arguments[0]
                    : call(target, method, arguments)));
  }

  private static Object call(Object target, Method method, Object[] arguments) throws Throwable {
    try {
      return target
          .getClass()
          .getMethod(method.getName(), method.getParameterTypes())
          .invoke(target, arguments);
    } catch (NoSuchMethodException e) {
      throw new SQLFeatureNotSupportedException(method.getName() + " is not supported");
    } catch (InvocationTargetException e) {
      throw e.getCause();
    }
  }
}
