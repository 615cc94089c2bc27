// The what-if sliders. The text fields are the real inputs, and each slider drives one.
const sliders = [...document.querySelectorAll("input[data-drives]")];
const trial = document.getElementById("trial");
const fieldOf = (slider) => document.getElementById(slider.dataset.drives);
const tidy = (number) => String(Number(number.toPrecision(3)));

function follow(slider) {
  const value = parseFloat(fieldOf(slider).value.replace(",", "."));
  const position = "logarithmic" in slider.dataset ? Math.log(value) : value;
  if (Number.isFinite(position)) slider.value = position;
  slider.ariaValueText = fieldOf(slider).value;
}

for (const slider of sliders) {
  slider.hidden = false;
  follow(slider);
  fieldOf(slider).addEventListener("input", () => follow(slider));
  slider.addEventListener("input", () => {
    const position = Math.abs(slider.valueAsNumber) < slider.step / 2 ? 0 : slider.valueAsNumber;
    fieldOf(slider).value = tidy("logarithmic" in slider.dataset ? Math.exp(position) : position);
    slider.ariaValueText = fieldOf(slider).value;
  });
}

// A trial starts at the bias that the method expects of it.
function showTrial(keepValue) {
  const expected = trial.selectedOptions[0].dataset.expected;
  const slider = sliders.at(-1);
  document.getElementById("trial-bias").hidden = !expected;
  if (!keepValue) fieldOf(slider).value = expected ? tidy(Number(expected)) : "";
  follow(slider);
}

if (trial) {
  showTrial(document.getElementById("bias").value !== "");
  trial.addEventListener("input", () => showTrial(false));
}
