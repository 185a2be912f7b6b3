from chartstream.records.results import Concept, Coverage, Entity, Modifier, Result
from chartstream_cli.terminal import print_results
from tests.dashboard import factories


def test_terminal_shows_estimates_status_modifiers_and_codes(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    entity = Entity(
        *(8, 17, "metformin", "medication"),
        status="stopped",
        modifiers=(Modifier("dose", 18, 24, "500 mg"),),
        concepts=(Concept("6809", "metformin", "RxNorm"),),
    )
    result = Result(
        id="n1",
        source="ward",
        revision=0,
        status="active",
        model="en-1",
        coverage=Coverage(0.4, True, 0.91, 0.92, 0.9),
        entities=(entity,),
        text="Stopped metformin 500 mg.",
    )
    print_results([result], factories.make_overview())
    output = " ".join(capsys.readouterr().out.split())
    for expected in (
        "covered (estimated F1 0.91)",
        "[metformin · medication, stopped, dose: 500 mg, RxNorm 6809]",
        "Estimated F1 0.83 (precision 0.85, recall 0.81), not calibrated at this site.",
        *(f"{name} 0.55 0.57 0.53 10% 30" for name in ("cataract, lens", "eye-clinic", "Operative note")),
    ):
        assert expected in output
