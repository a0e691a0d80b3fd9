package landfall.sidecar.query;

import static landfall.proto.v1.Failure.FAILURE_BAD_REQUEST;
import static landfall.sidecar.fake.Expect.failure;
import static org.assertj.core.api.Assertions.assertThatNoException;

import landfall.proto.v1.Read;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class HiddenNamesTest {
  private static void check(String query) {
    HiddenNames.refuseRenaming(
        Read.newBuilder().setQuery(query).addExcludeMatching("*iban*").addHash("e mail").build());
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "SELECT * FROM iban_log WHERE iban IS NOT NULL ORDER BY iban, id",
        "select id, c.iban, [c].[IBAN], \"E Mail\" from c",
        "SELECT iban_log.id, iban_log.*, has_iban(id) AS known FROM iban_log",
        "SELECT upper(iban) AS iban, trim(`e mail`) `e mail` FROM c",
        "SELECT id /* , iban AS a */, 'iban' AS kind -- iban AS b\nFROM c",
        "SELECT (SELECT count(*) FROM ibans i WHERE i.iban = c.iban) AS n FROM c",
        "WITH RECURSIVE n(i) AS (SELECT 1) SELECT iban FROM c, n, (SELECT id FROM b) b(k)",
        "SELECT id FROM c WHERE iban IN (SELECT iban FROM b) AND (id > 1)",
        "SELECT id FROM c JOIN (SELECT iban FROM b) USING (iban)",
        "WITH a AS (SELECT id, iban FROM c) SELECT id FROM a JOIN (SELECT iban FROM b) b USING (iban)"
      })
  void aHiddenColumnMayKeepItsNameAndChooseRows(String query) {
    assertThatNoException().isThrownBy(() -> check(query));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "SELECT id, iban AS account FROM c",
        "select c.[Iban] account, id from c",
        "SELECT \"e mail\", \"e mail\" AS contact FROM c",
        "SELECT name || c.iban FROM c",
        "SELECT substring(iban FROM 5), id FROM c",
        "SELECT extract(year FROM born) y, a IS DISTINCT FROM b, coalesce(a, iban, b) AS c FROM c",
        "SELECT * FROM (SELECT iban AS account FROM c) a",
        "WITH a AS (SELECT iban AS account FROM c) SELECT * FROM a",
        "SELECT id, (SELECT iban FROM b WHERE b.id = c.id) AS account FROM c",
        "WITH a(id, account) AS (SELECT id, iban FROM c) SELECT * FROM a",
        "with a (account) as not materialized (select iban from c) select * from a",
        "SELECT * FROM (SELECT id, iban FROM c) t(id, account)",
        "SELECT * FROM b, LATERAL (SELECT \"e mail\" FROM c) AS \"T\" (contact)",
        "SELECT (SELECT max(iban) iban FROM b) account"
      })
  void aHiddenColumnCannotBeSelectedUnderAnotherName(String query) {
    failure(FAILURE_BAD_REQUEST, () -> check(query)).contains("keep its name");
  }
}
