import isolation


def test_each_gap_in_rays_isolation_is_seen(tmp_path):
    variables = isolation.VARIABLES | {"HOME": str(tmp_path)}
    assert len(isolation.gaps(["lo"], variables)) == 1
    (tmp_path / isolation.BOOTSTRAP).write_text("{}")
    assert isolation.gaps(["lo"], variables) == []
    assert isolation.gaps(["lo", "eth0"], variables) == ["the interface eth0 leads out"]
    for name in (*isolation.VARIABLES, "https_proxy", "RAY_ADDRESS"):
        assert len(isolation.gaps(["lo"], variables | {name: "1"})) == 1
