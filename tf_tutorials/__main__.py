from tf_tutorials.cli import main

main(prog_name="tf-tutorials")
