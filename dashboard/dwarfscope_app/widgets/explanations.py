"""The short explanation behind each plot and flag."""

PLOTS = {
    "adopted": (
        "These are one posterior. Possible objects are drawn from a mass function and a birth "
        "rate, placed on evolutionary tracks, and weighted by the shape of the spectrum, the flux "
        "and parallax, the signs of low gravity, and whatever you gave. They do not come from the "
        "forest or from MCMC, which fit each grid alone with flat priors, and they hardly depend "
        "on how well a grid fits. Values in grey are mostly the prior's, until you give an age."
    ),
    "adopted corner": (
        "A brown dwarf cools, so one luminosity may be that of a light young object or a heavy old "
        "one, and mass and age lie along a ridge. Without a parallax, a brighter object is further "
        "away. The grids give none of these parameters."
    ),
    "spectrum": (
        "Choose above which models are drawn. MCMC's closest model has the least χ² in the grid. "
        "The forest's is the model of its median parameters, and fits less closely, because a "
        "forest never compares a model with the data. Their residuals are in units of the file's "
        "errors. The posterior's median need not be close, since it allows for the grid's known "
        "errors: its band should hold 68% of the data, and its residuals are in units of the total "
        "error. Click a name in the legend to hide that line."
    ),
    "cards": (
        "A reduced χ² far above 1 is usual: no grid matches a real dwarf within the noise. By "
        "default these intervals allow for how each grid differs from real dwarfs; the Checks view "
        "has its report card. The forest and MCMC use flat priors, and neither the age nor the "
        "evolutionary tracks. The most probable grid has the most evidence, which is how well it "
        "predicts the spectrum on average over its parameters. The closest has the least χ². "
        "MCMC's χ² is that of the closest model, which may lie outside its intervals."
    ),
    "gains": (
        "Each line adds up, from blue to red, what the first grid gains on another. It rises where "
        "the first does better. χ² uses the file's errors, so the brightest peaks rule it. The "
        "likelihood allows for each grid's usual errors, so the two can disagree. The evidence "
        "also rewards a grid that fits over more of its range, and with a possible radius."
    ),
    "one object": (
        "Each grid's 68% interval by each method, as in Figure 10 of Lueber & Burgasser (2025). "
        "MCMC's χ² is normally the lower, since it is "
        "that of the closest model. A benchmark's expected values follow from its luminosity and "
        "age, and its [M/H] from its primary star. A folded grid may lie off the axes."
    ),
    "type": (
        "A field dwarf has the type of the SpeX standard with the least χ² over 0.9-1.4 µm, where "
        "gravity and clouds matter least. A young one is typed band by band, and shown with the "
        "nearest young standard. A subdwarf is one that a metal-poor standard matches far better."
    ),
    "indices": (
        "Ratios of flux in narrow windows. In M6-L7 dwarfs, low gravity weakens FeH and K I, "
        "deepens VO and makes the H band a triangle (Allers & Liu 2013). Water, methane and "
        "ammonia deepen through the T and Y dwarfs, so their indices fall."
    ),
    "tracks": (
        "Each grey line follows one mass as it cools. Brown dwarfs fade for ever, so one "
        "luminosity may be a young light object or an old heavy one; stars level off. The dots "
        "are draws from the adopted posterior."
    ),
    "separate": (
        "Each instrument was fitted alone and its model drawn over all the data. Where a curve "
        "misses data that it did not see, that wavelength range alone gives biased parameters, "
        "most often gravity and radius."
    ),
    "profile": (
        "The temperature at each pressure, built upward from the bottom temperature and the "
        "fraction at each of the nodes. The band holds 68% of the draws."
    ),
    "structure": (
        "The band holds 68% of the temperature profiles. The shapes at the right show which "
        "pressures the light comes from; elsewhere the band is only the prior's. Where the profile "
        "passes left of a dashed curve, that cloud could form in a gas of solar composition."
    ),
    "equilibrium": (
        "Solid lines are the retrieved abundances, taken as constant, with their 68% bands; a line "
        "with crosses is an upper limit. Dashed ones are a solar gas in chemical equilibrium along "
        "the median profile. Compare them in the grey strip, where the light comes from: more CO "
        "or less NH₃ than in equilibrium means that gas is mixed upward from hotter depths."
    ),
    "retrieval": (
        "A grid obeys physics that may be wrong; a retrieval follows the data wherever they lead. "
        "Ratios of gases are its firmest results. Gravity is its weakest: every abundance slides "
        "with it, by about half a dex for each dex. Gases are in log volume mixing ratio, and a "
        "limit holds 95%. Oxygen is restored by the share that silicates hold."
    ),
    "corner": (
        "The diagonal shows each parameter alone; the other cells show pairs, with contours around "
        "68% and 95% of the draws. A square marks a posterior too narrow to see. A tilted cloud "
        "means that one parameter can stand in for another. A cloud pressed against a side has "
        "met the end of the grid. The adopted posterior lies over the grids': it also uses real "
        "dwarfs, the tracks and any age. Drag a box over some dots to draw those models."
    ),
    "traces": (
        "Each line is one chain. A converged one looks like level noise. R-hat compares the "
        "chains with each other and should be below 1.05; ESS is the number of independent draws."
    ),
    "methods": (
        "Width is that of the 68% interval on Teff. Coverage is the share of simulated spectra "
        "for which that interval holds the true Teff: 68% is right, less is overconfident. "
        "The simulations carry the grid's measured errors."
    ),
    "predicted": (
        "Each point is a spectrum that the forest has not seen, with the mean of its posterior. R² "
        "is 1 for perfect predictions, 0 for guessing the mean, and negative for worse. Without "
        "errors every parameter looks easy. With a grid's real errors Teff is still found, while "
        "the others fall toward the middle of their ranges. Real dwarfs span little gravity, so "
        "their R² for it is negative. Each is judged by trees that never saw it."
    ),
    "importance": (
        "When one parameter changes, the spectrum changes and the forest's answer follows. Each "
        "line is the share of that response which comes from each wavelength, and its band is the "
        "standard error between groups of trees. It shows what this grid's spectra encode, which "
        "need not be what real atmospheres do. For the paper's forest it is the drop in variance "
        "at the splits on each pixel, as published."
    ),
    "bands": (
        "The importance within each absorber's bands, with its standard error. A bold value is "
        "over one and a half times that absorber's share of the wavelengths. Other gases and "
        "clouds absorb there too."
    ),
    "without": (
        "Shaded is the forest's posterior from all the data. The line is that of a new forest, "
        "which never saw the range. Other wavelengths often tell the same, so even an important "
        "range may be little missed. Two trainings differ by about a third of σ by chance."
    ),
    "explore": (
        "Each slider moves one parameter, and the model is scaled to the data by least "
        "squares. That scale is (radius/distance)², so a model that is too cool needs a radius "
        "that is too large."
    ),
    "map": (
        "The reduced χ² over two parameters, with the others held where the sliders are. Long "
        "valleys are degeneracies; separate pits are rival minima; blank parts are holes in the "
        "grid. Click to move the sliders there."
    ),
    "compare": (
        "A forest trained on one grid is shown the models of another, over the parameter ranges "
        "that both have. If the grids agreed, the points would lie on the dashed line. They agree "
        "on Teff far better than on gravity."
    ),
    "enlarge": (
        "Enlargement interpolates many models between neighbouring gravities. A test model then "
        "has near twins in the training set, so R² within one grid soars although no information "
        "was added. Across grids it gains little."
    ),
    "matrix": (
        "Each cell is the R² of a forest trained on the row's grid and tested on the column's. "
        "The diagonal uses nodes kept out of training. A dash has no R², for a reason given below. "
        "Click a cell to open that pair."
    ),
    "depths": (
        "The depth is the number of splits on a tree's longest branch. A default tree splits at "
        "random thresholds until a few models are left in each leaf, so its depth mostly reflects "
        "the size of the training set. The paper's trees stop when a split gains too little, and "
        "grow deeper when informative wavelengths are cut or noise is added."
    ),
    "overlay": (
        "Two grids at the same parameters. Their differences come from clouds, chemistry, line "
        "lists and the wings of the alkali lines, and they are what a fit turns into differences "
        "in Teff and gravity."
    ),
    "benchmarks": (
        "These companions have known distances and ages, so their parameters follow from "
        "luminosity and evolution (grey). Crosses are the values of Lueber & Burgasser (2025). "
        "The paper's recipe misses by far more than its error bars; the default allows for each "
        "grid's errors. None of these objects is in the calibration sample."
    ),
    "benchmarks adopted": (
        "The reference values also come from luminosity and evolutionary tracks. This shows "
        "agreement with the field's standard method, which is not the same as truth."
    ),
    "sequence": (
        "The forest's Teff for each spectral standard, from its shape alone, against the "
        "relation of Filippazzo et al. (2015) for field dwarfs. A grid flattens out where it has "
        "no hotter or cooler models."
    ),
    "coverage": (
        "Spectra are simulated from the grid, with errors like those that it makes on real dwarfs, "
        "and fitted. A method whose intervals are honest follows the diagonal; below it, the "
        "method is overconfident. The paper's chain is given spectra with noise alone."
    ),
    "report card": (
        "Each dwarf's Teff and gravity are known from its luminosity and age, which is the field's "
        "standard method and not truth. It is fitted by its shape alone, under the error that the "
        "other dwarfs measure. Coverage counts the reference's error too. The last plot is that "
        "measured error: where, and for which types, the grid is wrong."
    ),
    "losses": (
        "The loss measures how little probability the network gives the true parameters. Training "
        "stops when the loss on simulations that it does not learn from stops falling. A "
        "cancelled training resumes where it stopped."
    ),
    "lc2st": (
        "A classifier tries to tell the network's draws from true ones near this spectrum. If the "
        "posterior is right it cannot, and the statistic falls among those of the null trials. A "
        "p-value below 0.05, or a curve outside the grey band, rejects the posterior here."
    ),
    "reading": (
        "Columns are recognised by name first and position last. If a guess is wrong, correct it "
        "here. Crosses mark pixels that were set aside; grey ranges are left out of the fit."
    ),
    "triage": (
        "Each spectrum is typed, and each grid is weighed against it. Oddity is the misfit "
        "of the best grid or standard over the usual one: about 1 for an ordinary dwarf, and "
        "flagged above 1.5. Sort by it to find bad reductions, and use Show to find young, "
        "metal-poor and Y dwarfs."
    ),
}

FLAGS = {
    "caution": "This bears on the adopted values themselves, and not only on one grid's fit.",
    "binary": "Two objects explain the spectrum far better than one does. Each is fitted below.",
    "edge": (
        "The fit would go further if it could. The value is a limit and not a measurement, its "
        "error bar means little, and the other parameters bend to make up for it."
    ),
    "no_atmosphere": (
        "Warmer dwarfs have thick clouds, and gases such as FeH and TiO, which this model lacks. "
        "Its abundances would only make up for those."
    ),
    "not_cloud_free": (
        "A cloud dims the peaks, and a model without one gets there with too even a temperature. "
        "Try the grey cloud, and see which values hold."
    ),
    "approximate": (
        "They are cross-sections at 600 K, broadened and scaled to other conditions. Retrievals of "
        "published models show how far that moves gravity, abundances and Teff, and that error is "
        "in these intervals. For work to be published, import ExoMolOP's tables."
    ),
    "beyond_tables": "There the cross-sections are those of the nearest conditions in the table.",
    "gap": (
        "The grid lacks a model here, so it was interpolated between models further apart than "
        "usual."
    ),
    "radius": (
        "The radius comes from scaling the model to the observed flux. An impossible one means "
        "that the fitted Teff is wrong, or that the object is a binary, or younger than assumed. "
        "The grid then gives way to any other that fits with a possible radius."
    ),
    "rival": (
        "A different set of parameters explains the spectrum almost as well. The corner plot says "
        "more than one interval can."
    ),
    "prior": "The data and the prior disagree, or the prior lies outside the grid.",
    "calibration": (
        "The spectra disagree on the flux scale by more than their prior allows. Check for slit "
        "losses and units, or give a magnitude that scales this one."
    ),
    "unmeasured": (
        "The calibration sample holds M6-T9 dwarfs at 0.66-2.53 µm. Elsewhere a correlated error "
        "is fitted to this spectrum. That widens the posterior, but by less than a measurement "
        "would: take these error bars as a lower limit."
    ),
    "poor_fit": (
        "This grid has no model that resembles the spectrum, so its parameters mean nothing here."
    ),
    "no_fit": (
        "Check the flux unit and the masks, or try grids that reach other temperatures. The "
        "object may not be a brown dwarf."
    ),
    "no_signal": (
        "Summed over the fitted wavelengths, the flux is within 5σ of zero. The grids' values "
        "then only repeat their own ranges."
    ),
    "not_a_dwarf": (
        "A smooth curve, or the spectrum of a known giant or galaxy, matches about as well as any "
        "dwarf standard. A grid always has a best model, even for what it does not describe."
    ),
    "unmatched": "Nothing that dwarfscope knows is like these data, so it adopts no value.",
    "unjoined": (
        "Each band alone matches a standard several times better than the three do together, as "
        "when they were observed apart and joined without photometry."
    ),
    "unsupported": (
        "Without a type or a distance, Teff would rest on the grids alone, and here they follow "
        "the spectrum no better than a smooth curve does."
    ),
    "overluminous": (
        "A young dwarf has not yet shrunk, and an unresolved pair has two surfaces. Either is "
        "brighter than a field dwarf of its type, without being heavier."
    ),
    "underluminous": "Such dwarfs are not so faint. The magnitude or the parallax may be wrong.",
    "band_conflict": (
        "A mistyped magnitude, a wrong cross-match or a blend does this. The band's error was "
        "widened until it agrees with the rest, for the grids and for the adopted values."
    ),
    "spectra_conflict": "Their shapes differ by far more than two observations of one dwarf do.",
    "conflict": (
        "Every factor of the adopted posterior has heavy tails, so one that is far from the rest "
        "gives way to them. A limit or a fixed value never does."
    ),
    "off_tracks": "The evolutionary tracks are not extrapolated.",
    "odd": (
        "The spectrum is further from every model and standard than ordinary dwarfs are. It may "
        "be a galaxy, a subdwarf, a binary or a bad reduction."
    ),
    "f_nu": (
        "The file gives no flux unit, so F_λ was assumed. One click in the sidebar reads it as "
        "F_ν. If it is F_λ after all, give f_lambda as its flux unit in the Data view."
    ),
    "few_draws": (
        "This method applies your priors by reweighting draws that were made without them, and "
        "hardly any agree with them. MCMC samples with the priors, so use that."
    ),
    "not_converged": (
        "The chains still disagree, usually because there are several minima. Limit or fix a "
        "parameter and fit again."
    ),
    "not_a_posterior": (
        "The paper's rule accepts any step that raises χ² by less than a random share of its "
        "minimum. No likelihood gives that rule, so the spread is not a probability."
    ),
    "outside_simulations": (
        "A network is reliable only on data like its training set. Prefer MCMC for this spectrum."
    ),
}

# For the rows of triage, which have only the codes.
WARNINGS = {
    "edge": "at its edge",
    "gap": "across a hole",
    "approximate": "approximate opacities",
    "beyond_tables": "beyond the opacities",
    "not_cloud_free": "not cloud-free",
    "radius": "impossible radius",
    "rival": "a second minimum",
    "prior": "far from a prior",
    "calibration": "flux scales disagree",
    "unmeasured": "error not measured",
    "poor_fit": "poor fit",
    "few_draws": "too few draws",
    "not_converged": "not converged",
    "not_a_posterior": "not a posterior",
    "outside_simulations": "unlike the training set",
    "no_fit": "no grid fits",
    "no_signal": "no signal",
    "not_a_dwarf": "not a dwarf",
    "unmatched": "matches nothing",
    "unjoined": "bands not joined",
    "unsupported": "too few wavelengths",
    "overluminous": "too bright for its type",
    "underluminous": "too faint for its type",
    "band_conflict": "a band disagrees",
    "spectra_conflict": "spectra disagree",
    "conflict": "values conflict",
    "off_tracks": "off the tracks",
    "odd": "odd spectrum",
    "f_nu": "may be F_ν",
}
