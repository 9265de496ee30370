import pytest
from support.projects import load_module, marked

from autofix.rules import UNKNOWN, callees, constant, document_of, is_instance, keywords, origin, possible_values, text

KNOWN = {
    "arithmetic": ("a = 4\nb = a * 2 + 1\nshow(b)", 9),
    "latest assignment": ("a = 1\na = 2\nshow(a)\na = 3", 2),
    "both arms agree": ("if c:\n    a = 1\nelse:\n    a = 1\nshow(a)", 1),
    "arm that leaves": ("def f():\n    a = 1\n    if c:\n        a = 2\n        return\n    show(a)", 1),
    "unpacking": ("a, b = 1, 2\nshow(b)", 2),
    "walrus": ("if (a := 3) > 1:\n    show(a)", 3),
    "dict key": ("d = {'a': {'b': 5}}\nshow(d['a']['b'])", 5),
    "dict call with spread": ("base = dict(a=1)\nd = {**base, 'a': 2}\nshow(d['a'])", 2),
    "stored key": ("d = {'a': 1}\nd['a'] = 7\nshow(d['a'])", 7),
    "get with a default": ("d = {}\nshow(d.get('a', 4))", 4),
    "attribute set later": ("c = make()\nc.size = 5\nshow(c.size)", 5),
    "argument": ("def f(n=1):\n    show(n)\nf(8)", 8),
    "default": ("def f(n=1):\n    show(n)\nf()", 1),
    "keyword dict": ("def f(n=1):\n    show(n)\nf(**{'n': 3})", 3),
    "return keeps calls apart": ("def same(n):\n    return n\nsame(1)\nshow(same(2))", 2),
    "self attribute": ("class A:\n    def __init__(s, n):\n        s.n = n\n    def f(s):\n        show(s.n)\nA(6)", 6),
    "instances kept apart": ("class A:\n    def __init__(s, n):\n        s.n = n\nA(1)\na = A(2)\nshow(a.n)", 2),
    "dataclass default": ("@dataclass\nclass C:\n    n: int = field(default=9)\nshow(C().n)", 9),
    "dataclass argument": ("@dataclass\nclass C:\n    m: int\n    n: int = 9\nshow(C(1, 2).n)", 2),
    "annotated parameter": ("class C:\n    n: int = 9\ndef f(c: C):\n    show(c.n)", 9),
    "library config": ("from trl import GRPOConfig as G\nc = G(n=3)\nshow(c.n)", 3),
    "argparse": ("p = Parser()\np.add_argument('--max-len', default=64)\na = p.parse_args()\nshow(a.max_len)", 64),
    "argparse in a helper": (
        "def get():\n    p = Parser()\n    p.add_argument('-n', '--size', default=2)\n    return p.parse_args()\n"
        "def main(a):\n    show(a.size)\nmain(get())",
        2,
    ),
    "forward": ("class M:\n    def forward(s, x):\n        show(x)\nm = M().cuda()\nm(4)", 4),
    "super": (
        "class A:\n    def __init__(s, n):\n        show(n)\n"
        "class B(A):\n    def __init__(s):\n        super().__init__(5)\nB()",
        5,
    ),
    "f-string": ("a = 'x'\nshow(f'{a}/y')", "x/y"),
    "or": ("a = None\nshow(a or 3)", 3),
}
NOT_KNOWN = {
    "arms differ": "a = 1\nif c:\n    a = 2\nshow(a)",
    "changed later in the loop": "a = 1\nfor _ in r:\n    show(a)\n    a = 2",
    "changed before a continue": "a = 1\nfor _ in r:\n    show(a)\n    if c:\n        a = 2\n        continue",
    "changed in a try": "a = 1\ntry:\n    a = 2\n    f()\nexcept E:\n    show(a)",
    "augmented": "a = 1\na += 1\nshow(a)",
    "global": "a = 1\ndef f():\n    global a\n    a = 2\nshow(a)",
    "no caller": "def f(n=1):\n    show(n)",
    "unknown spread": "def f(n=1):\n    show(n)\nf(**given)",
    "shadowed by a parameter": "a = 1\ndef f(a):\n    show(a)",
    "shadowed in a comprehension": "a = 1\n[show(a) for a in r]",
    "set through another name": "class C:\n    n = 1\nc = C()\ndef f(o):\n    o.n = 2\nf(c)\nshow(c.n)",
    "cycle": "def f():\n    return f()\nshow(f())",
    "huge": "show(9 ** 9 ** 9)",
}


@pytest.mark.parametrize("name", KNOWN)
def test_value_is_followed(name, tmp_path):
    code, value = KNOWN[name]
    assert constant(marked(load_module(tmp_path, code))) == value


@pytest.mark.parametrize("name", NOT_KNOWN)
def test_unknown_stays_unknown(name, tmp_path):
    assert constant(marked(load_module(tmp_path, NOT_KNOWN[name]))) is UNKNOWN


def test_value_comes_from_another_module(tmp_path):
    others = {"pkg/__init__.py": "from .sizes import *", "pkg/sizes.py": "N = 12"}
    for code in (
        "from pkg import N\nshow(N)",
        "import pkg.sizes\nshow(pkg.sizes.N)",
        "from pkg import sizes\nshow(sizes.N)",
    ):
        assert constant(marked(load_module(tmp_path, code, others))) == 12


def test_argument_comes_from_a_caller_in_another_module(tmp_path):
    module = load_module(tmp_path, "def f(n):\n    show(n)", {"main.py": "from train import f as g\ng(3)"})
    assert constant(marked(module)) == 3


def test_launch_flag_wins_over_the_default(tmp_path):
    code = "p = Parser()\np.add_argument('--max-len', default=64)\nshow(p.parse_args().max_len)"
    launcher = "#SBATCH -n 1\nLEN=128\nsrun python train.py \\\n  --max-len $LEN\npython other.py --max-len 1\n"
    assert constant(marked(load_module(tmp_path, code, {"job.slurm": launcher}))) == 128


def test_yaml_named_by_the_launch_script(tmp_path):
    code = """
        import yaml
        p = Parser()
        p.add_argument("--config")
        with open(p.parse_args().config) as file:
            cfg = yaml.safe_load(file)
        show(cfg["model"]["size"])
    """
    others = {"run.sh": "python train.py --config conf/a.yaml", "conf/a.yaml": "# 模型\nmodel:\n  size: 1_000\n"}
    found = origin(marked(load_module(tmp_path, code, others)))
    assert (found.value, text(found), document_of(found).path.name) == (1000, "1_000", "a.yaml")


def test_dataclass_parser_reads_each_recipe(tmp_path):
    code = """
        from trl import GRPOConfig, ModelConfig, TrlParser
        def train(model_args, args):
            show(args.length)
        train(*TrlParser((ModelConfig, GRPOConfig)).parse_args_and_config())
    """
    launcher = "python train.py --config a.yaml\npython train.py --config a.yaml --length=2\n"
    value = marked(load_module(tmp_path, code, {"run.sh": launcher, "a.yaml": "length: 1"}))
    assert possible_values(value) == (1, 2)
    assert is_instance(value.value, "trl.GRPOConfig")


def test_hydra_composes_groups_and_interpolates(tmp_path):
    code = """
        import hydra
        @hydra.main(config_path="conf", config_name="main")
        def main(cfg):
            show(cfg.model.size + cfg.extra)
    """
    others = {
        "conf/main.yaml": "defaults:\n  - model: small\nbase: 7\nextra: ${base}\n",
        "conf/model/small.yaml": "size: 10",
        "conf/model/big.yaml": "size: 20",
    }
    assert constant(marked(load_module(tmp_path, code, others))) == 17
    assert constant(marked(load_module(tmp_path, code, {"run.sh": "python train.py model=big extra=1"}))) == 21


def test_keywords_are_followed_into_dicts(tmp_path):
    code = "kw = dict(a=1, gone=0)\nkw['b'] = 2\nkw.update(c=3)\nkw.pop('gone')\nshow(f(d=4, **kw))"
    assert {entry.name for entry in keywords(marked(load_module(tmp_path, code))).all} == set("abcd")


def test_keywords_pass_through_a_subclass(tmp_path):
    code = "class A(B):\n    def __init__(s, own, **kw):\n        show(super().__init__(**kw))\nA(own=1, old=2)"
    found = keywords(marked(load_module(tmp_path, code)))
    assert ([entry.name for entry in found.all], found.complete) == (["old"], True)


def test_a_class_method_builds_an_instance_and_a_loaded_one_runs_forward(tmp_path):
    code = """
        class Net:
            def __init__(self): ...
            def forward(self): ...
            @classmethod
            def build(cls):
                return cls()
        model = Net.from_pretrained("x")
        model()
    """
    module = load_module(tmp_path, code)
    called = [[function.name for function in callees(call)] for call in module.calls("cls", "model")]
    assert called == [["__init__"], ["forward"]]
