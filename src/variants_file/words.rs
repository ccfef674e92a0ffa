//! Words for totals, sizes and months in many languages, all in lower case.

use super::ids::Pieces;

const TOTALS: &str = "total totals subtotal subtotals sum totale totali totaal totalt totaux totais totales \
    subtotale subtotaal somme somma soma suma summa summe gesamt gesamtsumme gesamtergebnis gesamtbestand insgesamt \
    zwischensumme endsumme ergebnis eindtotaal ialt delsumma totalsumma yhteensä kokku kopā razem ogółem łącznie \
    celkem součet spolu súčet összesen végösszeg ukupno skupaj toplam jumlah tổng σύνολο άθροισμα итого итог всего \
    сумма разом всього підсумок общо укупно المجموع مجموع الإجمالي إجمالي جمع סהכ סה״כ कुल योग মোট รวม ผลรวม σ ∑ 計 计";
/// These scripts put no space between words, so each is looked for anywhere in an id.
const TOTALS_WITHOUT_SPACES: &str =
    "合计 总计 小计 共计 总数 总和 汇总 合計 總計 小計 共計 總數 総計 総数 集計 합계 총계 소계 총합";
/// What goes with a total and names no goods.
const QUALIFIERS: &str = "grand sub stock units qty quantity général general geral generale genel ara cộng общий";

const SIZES: &str = "xs sm md med lg xl os small medium large big extra petit petite moyen grand grande klein mittel \
    groß gross groot piccolo medio pequeño mediano pequeno médio pp gg eg ch tg ll ss 小 中 大 特大 加大 小号 中号 大号 \
    小码 中码 大码 均码 소 중 대";

/// As spreadsheets shorten them, and in full in English.
const MONTHS: &str = "jan feb mar apr may jun jul aug sep sept oct nov dec january february march april june july \
    august september october november december jän mär mrz märz mai juni juli okt dez janv févr fév mars avr juin \
    juil août déc ene abr ago dic fev set out gen mag giu lug ott mrt mei maj des sty lut kwi cze lip sie wrz paź lis \
    gru úno bře dub kvě čvn čvc srp zář říj febr márc ápr máj jún júl szept ian iun iul noi oca şub nis haz tem ağu \
    eyl eki kas ara tammi helmi maalis huhti touko kesä heinä elo syys loka marras joulu agu agt mac ogo dis янв фев \
    мар апр май мая июн июл авг сен окт ноя дек січ лют бер кві тра чер лип сер вер жов лис гру ιαν φεβ μαρ απρ μαϊ \
    ιουν ιουλ αυγ σεπ οκτ νοε δεκ";

/// Whether the id says "total" and nothing else.
pub fn is_total(id: &Pieces) -> bool {
    let says_total = |word| has(TOTALS, word) || has(TOTALS_WITHOUT_SPACES, word);
    !id.has_digits() && id.words().any(says_total) && id.words().all(|word| says_total(word) || has(QUALIFIERS, word))
}

pub fn mentions_total(id: &Pieces) -> bool {
    id.words().any(|word| has(TOTALS, word) || TOTALS_WITHOUT_SPACES.split(' ').any(|total| word.contains(total)))
}

/// A single letter counts, as for a cup or a block of seats.
pub fn is_size(word: &str) -> bool {
    let word = word.strip_suffix(['码', '碼', '号']).filter(|size| size.is_ascii() && !size.is_empty()).unwrap_or(word);
    word.len() == 1 || word.trim_start_matches('x').len() <= 1 || has(SIZES, word)
}

pub fn is_month(word: &str) -> bool {
    has(MONTHS, word)
}

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}
