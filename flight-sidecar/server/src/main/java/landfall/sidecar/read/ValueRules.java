package landfall.sidecar.read;

import java.util.Set;

/** What is particular to the values that a dialect's driver returns. */
public record ValueRules(Set<Quirk> quirks) {
  public enum Quirk {
    /** Only {@code getObject} and {@code getString} are known to work. */
    PLAIN_GETTERS,
    /** A result's labels may come wrapped in quotes. */
    QUOTED_LABELS,
    /** Every timestamp is in UTC, whichever JDBC type it is reported as. */
    UTC_TIMESTAMPS,
    /** The type named TIMESTAMP is an instant, which the session shows in UTC with no offset. */
    UTC_SESSION,
    /** Integers may be unsigned, and {@code isSigned} tells. */
    UNSIGNED_INTEGERS,
    /** {@code getString} gives times and arrays as the source spells them. */
    FAITHFUL_STRINGS,
    /** A date may be like 2020-00-15, which {@code getObject} would roll over. */
    IMPOSSIBLE_DATES,
    /** {@code getBytes} gives a cell as PostgreSQL sent it. */
    POSTGRES_WIRE
  }

  public static ValueRules compass() {
    return of(Quirk.PLAIN_GETTERS, Quirk.QUOTED_LABELS, Quirk.UTC_TIMESTAMPS);
  }

  public static ValueRules postgresql() {
    return of(Quirk.FAITHFUL_STRINGS, Quirk.POSTGRES_WIRE);
  }

  public static ValueRules mariadb() {
    return of(
        Quirk.UTC_SESSION, Quirk.UNSIGNED_INTEGERS, Quirk.FAITHFUL_STRINGS, Quirk.IMPOSSIBLE_DATES);
  }

  public static ValueRules generic() {
    return of(Quirk.UNSIGNED_INTEGERS);
  }

  public boolean has(Quirk quirk) {
    return quirks.contains(quirk);
  }

  /**
   * Whether a java.util.Date before year 1 must be read as text. On the way to java.time it would
   * lose its era, and an instant may have been counted in Julian days.
   */
  public boolean doubtsLegacyEra(SourceKind kind) {
    return kind != SourceKind.INSTANT || !has(Quirk.UTC_TIMESTAMPS);
  }

  private static ValueRules of(Quirk... quirks) {
    return new ValueRules(Set.of(quirks));
  }
}
