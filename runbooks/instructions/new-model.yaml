model: {name: new-model, temperature: 0.2}
