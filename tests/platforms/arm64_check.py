"""As near to a Mac as Linux gets: the program, built for Arm with libc++, under qemu-user."""

from releases import BUILD, STAR, Program, psnr


def test_arm_kernels_draw_the_demo(program, tmp_path):
    ours = Program(program, tmp_path)
    ours.ask(*STAR, "-o", "expected.png")
    ours.ask("build", "-m", "demo", "--target", "cpu:armv8-a", "-o", "package")
    root = BUILD / "libraries/arm64/root"
    arm = Program(BUILD / "arm64/bin/sfumato", tmp_path, ("qemu-aarch64", "-L", root))
    assert arm.ask(*STAR, "-m", "package", "-o", "arm.png")["target"] == "cpu:armv8-a"
    print(decibels := psnr(tmp_path / "arm.png", tmp_path / "expected.png"))
    assert decibels >= 50
