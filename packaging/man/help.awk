# Turns the text of --help into roff. With `only` set, it prints just the list under that heading.

function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    gsub(/~/, "\\(ti", text)
    return "\\&" text
}

# A term ends at a gap, or where the flags and their arguments do.
function print_item(text,    gap, size) {
    gap = index(text, "  ")
    size = gap ? gap - 1 : match(text, /^(-[-a-z0-9]+( [A-Z][A-Z=]*)?(, )?)+|^[^ ]+/) ? RLENGTH : 0
    print ".TP\n\\fB" escaped(substr(text, 1, size)) "\\fP"
    text = substr(text, size + 1)
    if (sub(/^ +/, "", text))
        print escaped(text)
}

/^$/ { heading = ""; in_paragraph = 0; next }
/^[A-Z].*:$/ && !in_paragraph { heading = $0 }
only && (heading != only ":" || $0 == heading) { next }

sub(/^Usage: /, "") { print ".PP\n\\fB" escaped($0) "\\fP"; next }
heading ~ /^Example/ && sub(/^  /, "") { print ".IP \"\" 4\n" escaped($0); next }
sub(/^   +/, "") { print escaped($0); next }
sub(/^  /, "") { print_item($0); in_paragraph = 0; next }
{ print (in_paragraph ? "" : ".PP\n") escaped($0); in_paragraph = 1 }
