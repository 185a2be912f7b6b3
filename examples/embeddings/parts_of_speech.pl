# A --pos-tagger for English, on Debian's liblingua-en-tagger-perl.
use strict;
use warnings;
use open qw(:std :utf8);
use Lingua::EN::Tagger;

my $tagger = Lingua::EN::Tagger->new;
while (my $sentence = <STDIN>) {
    my $tag = 'pp';    # the end of the sentence before
    # add_tags would split the tokens again in its own way, so this takes the two steps inside it.
    my @tags = map { $tag = $tagger->_assign_tag($tag, $tagger->_clean_word($_)) || 'nn' } split / /, $sentence =~ s/\n//r;
    print "@tags\n";
}
